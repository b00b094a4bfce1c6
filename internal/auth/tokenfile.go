package auth

import (
	"errors"
	"fmt"
	"io/fs"
	"strings"

	"github.com/ztpflow/ztpflow/internal/yamldoc"
)

// ReadToken returns the one token that a file holds. No error quotes the file, or its path, which may be the token itself.
func ReadToken(path string) (string, error) {
	text, err := yamldoc.ReadText(path)
	if failed, ok := errors.AsType[*fs.PathError](err); ok {
		return "", fmt.Errorf("cannot read the token file: %w; check its path", failed.Err)
	}
	switch words := strings.Fields(string(text)); {
	case err != nil:
		return "", errors.New("the token file is not text; put only the token in it")
	case len(words) == 0:
		return "", errors.New("the token file is empty; put the token in it")
	case len(words) > 1:
		return "", errors.New("the token file has more than one word; put only the token in it")
	default:
		return words[0], nil
	}
}
