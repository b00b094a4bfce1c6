// Package sealed carries a long list through Temporal in small pages that only whoever asked for it can read.
package sealed

import (
	"bytes"
	"compress/gzip"
	"crypto/ecdh"
	"crypto/hpke"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"github.com/ztpflow/ztpflow/internal/wire"
)

const (
	// MaxRow is the most JSON that a row may have.
	MaxRow = 70 << 10
	// full, MaxRow and flushEvery come to less than a payload's 256 KB in base64, however badly they compress.
	full       = 80 << 10
	flushEvery = 32 << 10
)

var kem, kdf, aead = hpke.DHKEM(ecdh.X25519()), hpke.HKDFSHA256(), hpke.AES256GCM()

// Emit takes a row, and the cursor from which the list would go on after it. It reports whether the page has room for more.
type Emit[Row any] func(cursor string, row Row) (more bool)

// Page seals the rows that list gives it, for a public key.
func Page[Row any](key []byte, list func(Emit[Row]) error) (page wire.ReportPage, err error) {
	public, err := kem.NewPublicKey(key)
	if err != nil {
		return page, fmt.Errorf("the request's key: %w", err)
	}
	var packed bytes.Buffer
	packer, unflushed := gzip.NewWriter(&packed), 0
	listErr := list(func(cursor string, row Row) bool {
		var text []byte
		if text, err = json.Marshal(row); err != nil {
			return false
		}
		_, _ = packer.Write(text) // A buffer takes everything.
		if unflushed += len(text); unflushed >= flushEvery {
			_, unflushed = packer.Flush(), 0
		}
		if packed.Len() >= full {
			page.Next = cursor
		}
		return page.Next == ""
	})
	if err := errors.Join(listErr, err, packer.Close()); err != nil {
		return wire.ReportPage{}, err
	}
	page.Sealed, err = hpke.Seal(public, kdf, aead, nil, packed.Bytes())
	return page, err
}

// Read asks for one page after another, under a key that lives only for this call.
func Read[Row any](ask func(key []byte, after string) (wire.ReportPage, error)) (rows []Row, err error) {
	private, err := kem.GenerateKey()
	if err != nil {
		return nil, err
	}
	for page, first := (wire.ReportPage{}), true; first || page.Next != ""; first = false {
		if page, err = ask(private.PublicKey().Bytes(), page.Next); err != nil {
			return nil, err
		}
		if rows, err = open(private, page, rows); err != nil {
			return nil, fmt.Errorf("cannot open a page of the report: %w", err)
		}
	}
	return rows, nil
}

func open[Row any](private hpke.PrivateKey, page wire.ReportPage, rows []Row) ([]Row, error) {
	packed, err := hpke.Open(private, kdf, aead, nil, page.Sealed)
	if err != nil {
		return nil, err
	}
	text, err := gzip.NewReader(bytes.NewReader(packed))
	if err != nil {
		return nil, err
	}
	for decoder := json.NewDecoder(text); ; {
		var row Row
		if err := decoder.Decode(&row); errors.Is(err, io.EOF) {
			return rows, nil
		} else if err != nil {
			return nil, err
		}
		rows = append(rows, row)
	}
}
