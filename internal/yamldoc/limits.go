package yamldoc

// The limits on what users' files may hold. Each is far above real use, and low enough that
// a file beyond it is refused before it costs much time or memory.
const (
	// MaxFileSize is the most bytes in one file.
	MaxFileSize = 8 << 20
	// MaxDocuments is the most YAML documents in one file, empty ones included.
	MaxDocuments = 10_000
	// MaxDepth is the deepest nesting of maps and lists.
	MaxDepth = 100
	// MaxValues is the most keys and values in one file, with every alias expanded.
	MaxValues = 1_000_000
	// MaxExpandedSize is the most bytes of text in one file, with every alias expanded.
	MaxExpandedSize = 32 << 20
)
