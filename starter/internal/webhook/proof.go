package webhook

import (
	"bytes"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"hash"
	"io"
	"mime"
	"net/http"
	"net/url"
	"slices"
	"strings"
)

var (
	errNoProof    = errors.New("the delivery has no token and no SHA-256 signature; give the webhook a secret on the Git host")
	errWrongProof = errors.New("the delivery's token or signature is wrong; give the Git host the same secret as ZTPFLOW_WEBHOOK_SECRET")
)

// verify succeeds if any of a delivery's proofs holds. Every comparison takes constant time.
func verify(secret []byte, header http.Header, body io.Reader) error {
	token := header.Get("X-Gitlab-Token")
	if token != "" && sameSecret(secret, []byte(token)) {
		_, err := io.Copy(io.Discard, body)
		return err
	}
	hexed, standard := hexSignatures(header), standardSignatures(header)
	if len(hexed)+len(standard) == 0 {
		if token != "" {
			return errWrongProof
		}
		return errNoProof
	}

	// The body is hashed as it arrives. Only a form has to be kept.
	plain, enveloped := hmac.New(sha256.New, secret), standardMAC(secret, header)
	sinks := []io.Writer{plain, enveloped}
	var form strings.Builder
	if mediaType, _, _ := mime.ParseMediaType(header.Get("Content-Type")); mediaType == "application/x-www-form-urlencoded" {
		sinks = append(sinks, &form)
	}
	if _, err := io.Copy(io.MultiWriter(sinks...), body); err != nil {
		return err
	}
	if matches(plain, hexed) || matches(enveloped, standard) || signsPayload(secret, form.String(), hexed) {
		return nil
	}
	return errWrongProof
}

// sameSecret compares hashes, so that not even the secret's length shows in the time taken.
func sameSecret(a, b []byte) bool {
	hashA, hashB := sha256.Sum256(a), sha256.Sum256(b)
	return hmac.Equal(hashA[:], hashB[:])
}

func matches(mac hash.Hash, signatures [][]byte) bool {
	sum := mac.Sum(nil)
	return slices.ContainsFunc(signatures, func(signature []byte) bool { return hmac.Equal(sum, signature) })
}

// hexSignatures returns the HMACs of GitHub, Bitbucket, Gitea and Forgejo. GitHub puts a SHA-1
// in X-Hub-Signature, where Bitbucket puts a SHA-256; the first does not count.
func hexSignatures(header http.Header) [][]byte {
	var signatures [][]byte
	for _, name := range []string{"X-Hub-Signature-256", "X-Hub-Signature", "X-Gitea-Signature", "X-Forgejo-Signature"} {
		signature, err := hex.DecodeString(strings.TrimPrefix(header.Get(name), "sha256="))
		if err == nil && len(signature) == sha256.Size {
			signatures = append(signatures, signature)
		}
	}
	return signatures
}

// signsPayload is for Gitea and Forgejo, which in form mode sign the JSON and not the body.
func signsPayload(secret []byte, form string, signatures [][]byte) bool {
	values, err := url.ParseQuery(form)
	if err != nil || !values.Has("payload") {
		return false
	}
	mac := hmac.New(sha256.New, secret)
	mac.Write([]byte(values.Get("payload")))
	return matches(mac, signatures)
}

// standardSignatures returns the signatures of the Standard Webhooks scheme, which GitLab uses
// for a signing token.
func standardSignatures(header http.Header) [][]byte {
	var signatures [][]byte
	for entry := range strings.FieldsSeq(header.Get("Webhook-Signature")) {
		if encoded, ok := strings.CutPrefix(entry, "v1,"); ok {
			if signature, err := base64.StdEncoding.DecodeString(encoded); err == nil {
				signatures = append(signatures, signature)
			}
		}
	}
	return signatures
}

// standardMAC starts that scheme's HMAC. The timestamp's age is not checked, since a replay
// only causes a fetch.
func standardMAC(secret []byte, header http.Header) hash.Hash {
	if encoded, ok := bytes.CutPrefix(secret, []byte("whsec_")); ok {
		if key, err := base64.StdEncoding.AppendDecode(nil, encoded); err == nil && len(key) > 0 {
			secret = key
		}
	}
	mac := hmac.New(sha256.New, secret)
	mac.Write([]byte(header.Get("Webhook-Id") + "." + header.Get("Webhook-Timestamp") + "."))
	return mac
}
