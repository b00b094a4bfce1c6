package auth

import (
	"crypto/x509"
	"fmt"

	"github.com/ztpflow/ztpflow/internal/yamldoc"
)

// AddCAFile adds the certificate authorities of a PEM file to a pool, and returns the file's text.
func AddCAFile(pool *x509.CertPool, path string) ([]byte, error) {
	text, err := yamldoc.ReadText(path)
	if err != nil {
		return nil, fmt.Errorf("cannot read the CA file: %w", err)
	}
	if !pool.AppendCertsFromPEM(text) {
		return nil, fmt.Errorf("the CA file %s holds no PEM certificate", path)
	}
	return text, nil
}
