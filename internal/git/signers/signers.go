// Package signers checks the signature of a commit against a file of OpenPGP and SSH public keys.
package signers

import (
	"bytes"
	"crypto"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/ProtonMail/go-crypto/openpgp"
	"github.com/ProtonMail/go-crypto/openpgp/armor"
	pgperrors "github.com/ProtonMail/go-crypto/openpgp/errors"
	"github.com/hiddeco/sshsig"
	"golang.org/x/crypto/ssh"
)

// gitNamespace keeps a signature that was made for another purpose from counting.
const gitNamespace = "git"

// ErrUntrusted means that no listed key vouches for something.
var ErrUntrusted = errors.New("not signed by a listed key")

// Signers are the keys that may sign.
type Signers struct {
	pgp openpgp.EntityList
	ssh []ssh.PublicKey
}

// Verify fails with ErrUntrusted, and says why, unless a listed key made the armored signature.
func (s *Signers) Verify(signed []byte, signature string) error {
	var err error
	switch {
	case signature == "":
		err = errors.New("it has no signature")
	case strings.HasPrefix(signature, "-----BEGIN SSH SIGNATURE-----"):
		err = s.verifySSH(signed, signature)
	case strings.HasPrefix(signature, "-----BEGIN PGP SIGNATURE-----"):
		err = s.verifyPGP(signed, signature)
	default:
		err = errors.New("its signature is neither OpenPGP nor SSH")
	}
	if err != nil {
		return fmt.Errorf("%w: %w", ErrUntrusted, err)
	}
	return nil
}

func (s *Signers) verifySSH(signed []byte, armored string) error {
	signature, err := sshsig.Unarmor([]byte(armored))
	if err != nil {
		return fmt.Errorf("its SSH signature cannot be read: %w", err)
	}
	at := slices.IndexFunc(s.ssh, func(key ssh.PublicKey) bool { return bytes.Equal(key.Marshal(), signature.PublicKey.Marshal()) })
	if at < 0 {
		return fmt.Errorf("its SSH key is %s", ssh.FingerprintSHA256(signature.PublicKey))
	}
	if signature.Namespace != gitNamespace {
		return errors.New("its SSH signature was not made for Git")
	}
	if err := sshsig.Verify(bytes.NewReader(signed), signature, s.ssh[at], signature.HashAlgorithm, gitNamespace); err != nil {
		return fmt.Errorf("its SSH signature does not hold: %w", err)
	}
	return nil
}

// strongHashes leave out SHA-1 and older ones.
var strongHashes = []crypto.Hash{crypto.SHA224, crypto.SHA256, crypto.SHA384, crypto.SHA512, crypto.SHA3_256, crypto.SHA3_512}

func (s *Signers) verifyPGP(signed []byte, armored string) error {
	block, err := armor.Decode(strings.NewReader(armored))
	if err == nil {
		_, err = openpgp.CheckDetachedSignatureAndHash(s.pgp, bytes.NewReader(signed), block.Body, strongHashes, nil)
	}
	switch {
	case errors.Is(err, pgperrors.ErrUnknownIssuer):
		return errors.New("its OpenPGP key is another ('git log --show-signature' names it)")
	case err != nil:
		return fmt.Errorf("its OpenPGP signature does not hold: %w", err)
	default:
		return nil
	}
}
