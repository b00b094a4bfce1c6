package report

import (
	"archive/tar"
	"compress/gzip"
	"errors"
	"io"
	"path"
	"slices"
	"strings"

	"github.com/ztpflow/ztpflow/contract"
)

// GapsFile has a line for each thing that a bundle lacks.
const GapsFile = "gaps.txt"

// Archive writes a bundle as a tar.gz, with all in a folder that has the site's name.
func Archive(w io.Writer, bundle contract.Bundle) error {
	files := bundle.Files
	if len(bundle.Gaps) > 0 {
		files = append(slices.Clip(files), contract.BundleFile{Name: GapsFile, Text: strings.Join(bundle.Gaps, "\n") + "\n"})
	}
	packed := gzip.NewWriter(w)
	archive := tar.NewWriter(packed)
	for _, file := range files {
		// No name may lead out of the folder.
		name := path.Join("/", bundle.Site, path.Join("/", file.Name))[1:]
		if err := archive.WriteHeader(&tar.Header{Name: name, Mode: 0o600, Size: int64(len(file.Text)), ModTime: bundle.At}); err != nil {
			return err
		}
		if _, err := io.WriteString(archive, file.Text); err != nil {
			return err
		}
	}
	return errors.Join(archive.Close(), packed.Close())
}
