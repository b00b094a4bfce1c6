package render

import (
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"

	"github.com/ztpflow/ztpflow/internal/memo"
)

const (
	// cacheBudget holds a whole reference directory many times over.
	cacheBudget = 32 << 20
	// entryOverhead is charged for each entry, so that small ones are bounded too.
	entryOverhead = 256
	// NodeFactor is how many times its Field.Size a parsed document takes.
	NodeFactor = 5
)

// Cache keeps what renders derive from shared files, keyed by their content. The type of a value follows from its key.
type Cache = memo.Cache[string, any]

// NewCache returns an empty cache.
func NewCache() *Cache { return memo.New[string, any](cacheBudget) }

// Memo returns the value kept under a key, or else builds and keeps it. build also returns the value's size in bytes.
// An error is not kept, and a nil cache keeps nothing. The value is shared, and so read-only.
func Memo[T any](c *Cache, key string, build func() (T, int, error)) (T, error) {
	if c != nil {
		kept, _ := c.Get(key)
		if value, ok := kept.(T); ok {
			return value, nil
		}
	}
	value, size, err := build()
	size += len(key) + entryOverhead
	if c != nil && err == nil && size <= cacheBudget {
		c.Put(key, value, size)
	}
	return value, err
}

// Derive is Memo for a value that depends only on a path and on its content.
func Derive[T any](c *Cache, purpose string, p Path, build func() (T, int, error)) (T, error) {
	hash, err := p.tree.Hash(p.name)
	if err != nil {
		// Reading the path gives the better message.
		c = nil
	}
	return Memo(c, purpose+"\x00"+hash+"\x00"+p.String(), build)
}

// Digest identifies a list of texts.
func Digest(parts ...string) string {
	text := make([]byte, 0, 1024)
	for _, part := range parts {
		text = append(binary.AppendUvarint(text, uint64(len(part))), part...)
	}
	sum := sha256.Sum256(text)
	return hex.EncodeToString(sum[:16])
}
