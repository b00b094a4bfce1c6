package api

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/hkdf"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"encoding/binary"
	"time"
)

// sessionLife is a working day.
const sessionLife = 12 * time.Hour

// sessions seal a token, with the time at which it stops counting, for a browser to keep. Only an API
// process with the key can open that, so replicas share nothing else, and a revoked token ends its sessions.
// The first seals, and all open.
type sessions []cipher.AEAD

// newSessions makes up a key if there is none. The sessions then hold only in this process.
func newSessions(secrets []string) (s sessions) {
	if len(secrets) == 0 {
		secrets = []string{rand.Text()}
	}
	for _, secret := range secrets {
		// These fail only for a key of another size.
		key, _ := hkdf.Key(sha256.New, []byte(secret), nil, "ztpflow browser session", 32)
		block, _ := aes.NewCipher(key)
		sealer, _ := cipher.NewGCMWithRandomNonce(block)
		s = append(s, sealer)
	}
	return s
}

func (s sessions) begin(token string, now time.Time) string {
	content := append(binary.BigEndian.AppendUint64(nil, uint64(now.Add(sessionLife).Unix())), token...)
	return base64.RawURLEncoding.EncodeToString(s[0].Seal(nil, nil, content, nil))
}

// token returns "" for a session that has ended, or that is not ours.
func (s sessions) token(session string, now time.Time) string {
	sealed, err := base64.RawURLEncoding.DecodeString(session)
	if err != nil {
		return ""
	}
	for _, sealer := range s {
		if content, err := sealer.Open(nil, nil, sealed, nil); err == nil && now.Unix() < int64(binary.BigEndian.Uint64(content)) {
			return string(content[8:])
		}
	}
	return ""
}
