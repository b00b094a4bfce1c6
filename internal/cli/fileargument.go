package cli

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"

	"github.com/spf13/cobra"

	"github.com/ztpflow/ztpflow/internal/yamldoc"
)

// readFileArgument reads a file, or standard input for "-". It stops one byte past the limit on
// a user's file, so that the parser can refuse it.
func readFileArgument(cmd *cobra.Command, name string) (data []byte, err error) {
	defer func() {
		if failed, ok := errors.AsType[*fs.PathError](err); ok {
			err = fmt.Errorf("cannot read %s: %w; give the path of a file, or - for standard input", name, failed.Err)
		}
	}()
	source := cmd.InOrStdin()
	if name != "-" {
		file, err := os.Open(name)
		if err != nil {
			return nil, err
		}
		defer func() { _ = file.Close() }()
		source = file
	}
	return io.ReadAll(io.LimitReader(source, yamldoc.MaxFileSize+1))
}
