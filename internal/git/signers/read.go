package signers

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/ProtonMail/go-crypto/openpgp"
	"golang.org/x/crypto/ssh"

	"github.com/ztpflow/ztpflow/internal/yamldoc"
)

const (
	pgpBegin = "-----BEGIN PGP PUBLIC KEY BLOCK-----"
	pgpEnd   = "-----END PGP PUBLIC KEY BLOCK-----"
)

// Read reads armored OpenPGP keys, and SSH keys as in a .pub file or Git's allowed signers, in
// any order. Its errors quote nothing, since someone may have given a private key.
func Read(path string) (*Signers, error) {
	text, err := yamldoc.ReadText(path)
	if err != nil {
		return nil, fmt.Errorf("cannot read the signers: %w", err)
	}
	s, lines := &Signers{}, strings.Split(string(text), "\n")
	for i := range lines {
		lines[i] = strings.TrimSpace(lines[i])
	}
	for i := 0; i < len(lines); i++ {
		first := i
		switch line := lines[i]; {
		case line == "" || line[0] == '#':
		case line == pgpBegin:
			length := slices.Index(lines[i:], pgpEnd) + 1
			err = s.addPGP(lines[i : i+length])
			i += length - 1
		case strings.Contains(line, "PRIVATE KEY"):
			err = errors.New("this is a private key; list only public ones")
		default:
			err = s.addSSH(line)
		}
		if err != nil {
			return nil, fmt.Errorf("%s:%d: %w", path, first+1, err)
		}
	}
	if len(s.pgp)+len(s.ssh) == 0 {
		return nil, fmt.Errorf("%s lists no key; add the output of 'gpg --export --armor KEY', or the line of an SSH .pub file", path)
	}
	return s, nil
}

func (s *Signers) addPGP(block []string) error {
	if len(block) == 0 {
		return errors.New("this OpenPGP key has no END line; paste all of it")
	}
	keys, err := openpgp.ReadArmoredKeyRing(strings.NewReader(strings.Join(block, "\n")))
	if err != nil {
		return fmt.Errorf("this OpenPGP key cannot be read (%w); export it again with 'gpg --export --armor KEY'", err)
	}
	s.pgp = append(s.pgp, keys...)
	return nil
}

func (s *Signers) addSSH(line string) error {
	// Principals parse as the options of authorized_keys do, unless options follow them.
	key, _, options, _, err := ssh.ParseAuthorizedKey([]byte(line))
	if space := strings.IndexAny(line, " \t"); err != nil && space > 0 {
		key, _, options, _, err = ssh.ParseAuthorizedKey([]byte(line[space:]))
	}
	if err != nil {
		return errors.New("this is not a public key; give the line of an SSH .pub file, or the output of 'gpg --export --armor KEY'")
	}
	for _, option := range options {
		// To pass over a limit on a key would trust it further than its line says.
		switch name, value, _ := strings.Cut(strings.ToLower(option), "="); {
		case name == "cert-authority" || name == "valid-after" || name == "valid-before":
			return fmt.Errorf("the option %s is not supported; list the keys that count now, without it", name)
		case name == "namespaces" && !slices.Contains(strings.Split(strings.Trim(value, `"`), ","), gitNamespace):
			return errors.New("this key's namespaces do not name git; add it, or remove the line")
		}
	}
	s.ssh = append(s.ssh, key)
	return nil
}
