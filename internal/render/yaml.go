package render

import (
	"bufio"
	"errors"
	"io"

	"go.yaml.in/yaml/v3"
)

// WriteYAML writes manifests as documents that each start with "---".
func WriteYAML(w io.Writer, manifests ...Map) error {
	out := bufio.NewWriter(w)
	for _, manifest := range manifests {
		_, err := out.WriteString("---\n")
		encoder := yaml.NewEncoder(out)
		encoder.SetIndent(2)
		if err := errors.Join(err, encoder.Encode(manifest), encoder.Close()); err != nil {
			return err
		}
	}
	return out.Flush()
}
