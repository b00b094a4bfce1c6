package signers

import (
	"bytes"
	"crypto/ed25519"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/ProtonMail/go-crypto/openpgp"
	"github.com/ProtonMail/go-crypto/openpgp/armor"
	"github.com/ProtonMail/go-crypto/openpgp/packet"
	"github.com/hiddeco/sshsig"
	"github.com/stretchr/testify/require"
	"golang.org/x/crypto/ssh"
)

const commit = "tree 0\n\nAdd oslo\n"

func read(t *testing.T, text string) (*Signers, error) {
	path := filepath.Join(t.TempDir(), "signers")
	require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
	return Read(path)
}

// signSSH returns the line of a new key, and its signature of commit.
func signSSH(t *testing.T, namespace string) (line, signature string) {
	_, private, err := ed25519.GenerateKey(nil)
	require.NoError(t, err)
	signer, err := ssh.NewSignerFromKey(private)
	require.NoError(t, err)
	signed, err := sshsig.Sign(strings.NewReader(commit), signer, sshsig.HashSHA512, namespace)
	require.NoError(t, err)
	return strings.TrimSpace(string(ssh.MarshalAuthorizedKey(signer.PublicKey()))), string(sshsig.Armor(signed))
}

func TestAnSSHKeyCountsInEachFormOfItsLine(t *testing.T) {
	key, signature := signSSH(t, "git")
	for _, line := range []string{key, key + " kari@laptop", "kari@example.com " + key, `kari@example.com,*@ran.example.com namespaces="file,git" ` + key} {
		listed, err := read(t, line)
		require.NoError(t, err, line)
		require.NoError(t, listed.Verify([]byte(commit), signature), line)
	}
}

func TestASignatureForAnotherPurposeOrOfAnotherKindDoesNotCount(t *testing.T) {
	key, signature := signSSH(t, "file")
	listed, err := read(t, key)
	require.NoError(t, err)
	for signature, want := range map[string]string{
		signature: "not made for Git", signature[:60]: "cannot be read",
		"-----BEGIN SIGNED MESSAGE-----\n": "neither OpenPGP nor SSH", "-----BEGIN PGP SIGNATURE-----\n": "does not hold",
	} {
		err := listed.Verify([]byte(commit), signature)
		require.ErrorIs(t, err, ErrUntrusted)
		require.ErrorContains(t, err, want)
	}
}

func TestAnExpiredOrRevokedOpenPGPKeyDoesNotCount(t *testing.T) {
	for _, fault := range []string{"expired", "revoked"} {
		config := &packet.Config{Algorithm: packet.PubKeyAlgoEdDSA, Time: func() time.Time { return time.Now().Add(-time.Hour) }}
		if fault == "expired" {
			config.KeyLifetimeSecs = 60
		}
		entity, err := openpgp.NewEntity("ops", "", "ops@example.com", config)
		require.NoError(t, err)
		var signature, public bytes.Buffer
		require.NoError(t, openpgp.ArmoredDetachSign(&signature, entity, strings.NewReader(commit), config))
		if fault == "revoked" {
			require.NoError(t, entity.RevokeKey(packet.KeyCompromised, "", config))
		}
		block, err := armor.Encode(&public, openpgp.PublicKeyType, nil)
		require.NoError(t, err)
		require.NoError(t, entity.Serialize(block))
		require.NoError(t, block.Close())

		listed, err := read(t, public.String())
		require.NoError(t, err)
		require.ErrorContains(t, listed.Verify([]byte(commit), signature.String()), fault)
	}
}

func TestWhatCannotBeHonouredIsRefusedWithItsLine(t *testing.T) {
	key, _ := signSSH(t, "git")
	for text, want := range map[string]string{
		"":                                          "lists no key",
		"kari@example.com":                          ":2: this is not a public key",
		"-----BEGIN OPENSSH PRIVATE KEY-----":       ":2: this is a private key",
		pgpBegin + "\n\nAAAA":                       ":2: this OpenPGP key has no END line",
		pgpBegin + "\n\nAAAA\n" + pgpEnd:            ":2: this OpenPGP key cannot be read",
		`kari valid-before="20200101" ` + key:       ":2: the option valid-before is not supported",
		`*@example.com cert-authority ` + key:       ":2: the option cert-authority is not supported",
		`kari@example.com namespaces="file" ` + key: ":2: this key's namespaces do not name git",
	} {
		_, err := read(t, "# keys\n"+text)
		require.ErrorContains(t, err, want)
	}
}
