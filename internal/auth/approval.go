package auth

import (
	"crypto/rand"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/golang-jwt/jwt/v5"

	"github.com/ztpflow/ztpflow/internal/wire"
)

// NoTrailers says why a commit's trailer confirms nothing where approvals are required.
const NoTrailers = "this fleet takes a deprovision only with an approval; confirm it with `ztpflow site deprovision`"

// MinKeyLength is the size of the hash, below which a key would be the weak part.
const MinKeyLength = 32

// Keys sign the approvals by which the API vouches for a command. Temporal lets anyone in a namespace send any
// signal, so a workflow has no other way to know who asks. The API and the workers share them: the first signs, and all verify.
type Keys []string

// Check refuses a key that could be guessed from an approval in a workflow's history.
func (k Keys) Check() error {
	for i, key := range k {
		if len(key) < MinKeyLength {
			return fmt.Errorf("approval key %d has fewer than %d characters; make one with 'openssl rand -hex 32'", i+1, MinKeyLength)
		}
	}
	return nil
}

type claims struct {
	jwt.RegisteredClaims
	Terms
}

// Issue returns an approval of the terms in someone's name. There must be a key.
func (k Keys) Issue(terms Terms, by string, expires time.Time) (string, error) {
	registered := jwt.RegisteredClaims{ID: rand.Text(), Subject: by, ExpiresAt: jwt.NewNumericDate(expires)}
	return jwt.NewWithClaims(jwt.SigningMethodHS256, claims{registered, terms}).SignedString([]byte(k[0]))
}

// Verify says why a token does not approve the terms at the given time, if it does not.
func (k Keys) Verify(token string, terms Terms, now time.Time) (wire.Grant, error) {
	var keys jwt.VerificationKeySet
	for _, key := range k {
		keys.Keys = append(keys.Keys, []byte(key))
	}
	var c claims
	_, err := jwt.ParseWithClaims(strings.TrimSpace(token), &c, func(*jwt.Token) (any, error) { return keys, nil },
		jwt.WithValidMethods([]string{jwt.SigningMethodHS256.Name}), jwt.WithExpirationRequired(),
		jwt.WithTimeFunc(func() time.Time { return now }))
	switch {
	case errors.Is(err, jwt.ErrTokenMalformed):
		return wire.Grant{}, errors.New("the approval cannot be read; paste all of it")
	case errors.Is(err, jwt.ErrTokenExpired):
		return wire.Grant{}, fmt.Errorf("the approval expired at %s; get a new one", c.ExpiresAt.UTC().Format(time.RFC3339))
	case err != nil:
		return wire.Grant{}, errors.New("the approval was not signed with this worker's key; " +
			"get a new one, and check that the API and the workers share ZTPFLOW_APPROVAL_KEY")
	}
	if err := c.cover(terms); err != nil {
		return wire.Grant{}, err
	}
	return wire.Grant{ID: c.ID, By: c.Subject, Expires: c.ExpiresAt.UTC()}, nil
}
