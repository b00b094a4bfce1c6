package yamldoc

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/ztpflow/ztpflow/contract"
)

// Text returns a file's content as UTF-8 with Unix line ends. It honours a byte order mark, and takes a file without one for UTF-8.
func Text(file string, data []byte) ([]byte, []contract.Problem) {
	if len(data) > MaxFileSize {
		cause := fmt.Sprintf("the file is larger than the limit of %d MiB", MaxFileSize>>20)
		return nil, []contract.Problem{Place{File: file}.Problem(cause, "split it into several files")}
	}
	// Neither the decoder of UTF-16 nor Nop can fail.
	text, _, _ := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	text = bytes.ReplaceAll(bytes.ReplaceAll(text, []byte("\r\n"), []byte("\n")), []byte("\r"), []byte("\n"))
	// Files joined with cat keep each part's mark.
	text = bytes.ReplaceAll(text, []byte("\n\uFEFF"), []byte("\n"))

	// The decoder puts U+FFFD in the place of damaged UTF-16, so only a file that spells that character may have it.
	replacement := []byte(string(utf8.RuneError))
	spelt := bytes.Contains(data, replacement)
	at := Place{File: file}
	for line := range bytes.Lines(text) {
		at.Line++
		if !utf8.Valid(line) || bytes.IndexByte(line, 0) >= 0 || !spelt && bytes.Contains(line, replacement) {
			const cause = "the file is not UTF-8 text: it is damaged, or was saved in another encoding"
			return nil, []contract.Problem{at.Problem(cause, "save it as UTF-8")}
		}
	}
	return text, nil
}

// ReadText returns a file on disk as Text does. It stops reading at the limit of a file's size.
func ReadText(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	data, err := io.ReadAll(io.LimitReader(file, MaxFileSize+1))
	if err != nil {
		return nil, err
	}
	text, problems := Text(path, data)
	if len(problems) > 0 {
		return nil, errors.New(problems[0].String())
	}
	return text, nil
}
