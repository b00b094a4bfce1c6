package git

import (
	"io"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/object"
	"github.com/go-git/go-git/v5/storage/filesystem"
)

// Signature returns a commit's armored signature, which is "" if it has none, and the bytes that it covers.
func (m *Mirror) Signature(commit string) (signed []byte, signature string, err error) {
	id, err := m.known(commit)
	if err != nil {
		return nil, "", err
	}
	var unsigned plumbing.MemoryObject
	// Encoding reads the stored object again, so the packs must stay open meanwhile.
	err = m.objects.use(func(s *filesystem.Storage) error {
		c, err := object.GetCommit(s, id)
		if err != nil {
			return err
		}
		signature = c.PGPSignature
		return c.EncodeWithoutSignature(&unsigned)
	})
	if err != nil {
		return nil, "", err
	}
	reader, err := unsigned.Reader()
	if err != nil {
		return nil, "", err
	}
	signed, err = io.ReadAll(reader)
	return signed, signature, err
}
