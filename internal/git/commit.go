package git

import (
	"io"
	"regexp"
	"strings"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/object"
	"github.com/go-git/go-git/v5/storage/filesystem"
)

// Commit is one entry of a log.
type Commit struct {
	Hash    string
	Parents []string
	// Author is "Name <address>", as the commit itself states it.
	Author string
	// Subject is the first paragraph on one line, and Message all of the text.
	Subject, Message string
}

// Describe returns one commit, or ErrUnknownCommit.
func (m *Mirror) Describe(hash string) (Commit, error) {
	c, err := m.commit(hash)
	if err != nil {
		return Commit{}, err
	}
	commit := Commit{Hash: c.Hash.String(), Author: c.Author.String(), Message: c.Message}
	for _, p := range c.ParentHashes {
		commit.Parents = append(commit.Parents, p.String())
	}
	if all := paragraphs(c.Message); len(all) > 0 {
		commit.Subject = strings.Join(all[0], " ")
	}
	return commit, nil
}

// Signature returns a commit's armored signature, which is "" if it has none, and the bytes that it covers.
func (m *Mirror) Signature(commit string) (signed []byte, signature string, err error) {
	id, err := m.known(commit)
	if err != nil {
		return nil, "", err
	}
	var unsigned plumbing.MemoryObject
	// Encoding reads the stored object again, so the packs must stay open meanwhile.
	err = m.objects.use(func(s *filesystem.Storage) error {
		c, err := object.GetCommit(s, id)
		if err != nil {
			return err
		}
		signature = c.PGPSignature
		return c.EncodeWithoutSignature(&unsigned)
	})
	if err != nil {
		return nil, "", err
	}
	reader, _ := unsigned.Reader() // It reads from memory.
	signed, err = io.ReadAll(reader)
	return signed, signature, err
}

var trailerPattern = regexp.MustCompile(`^([A-Za-z0-9-]+)[ \t]*:(.*)$`)

// Trailers returns the values of the trailers with the given key, in any case, as Git reads
// them. They stand in the last paragraph, which is not the subject. That paragraph holds only
// trailers, or at least a quarter of it is trailers and Git itself wrote one.
func (c Commit) Trailers(key string) []string {
	all := paragraphs(c.Message)
	if len(all) < 2 {
		return nil
	}
	var values []string
	var trailers, others int
	var byGit, inTrailer, inWanted bool
	for _, line := range all[len(all)-1] {
		match := trailerPattern.FindStringSubmatch(line)
		written := strings.HasPrefix(line, "Signed-off-by: ") || strings.HasPrefix(line, "(cherry picked from commit ")
		switch {
		case inTrailer && (line[0] == ' ' || line[0] == '\t'):
			if inWanted {
				last := &values[len(values)-1]
				*last = strings.TrimSpace(*last + " " + strings.TrimSpace(line))
			}
		case match != nil || written:
			trailers++
			byGit, inTrailer, inWanted = byGit || written, true, match != nil && strings.EqualFold(match[1], key)
			if inWanted {
				values = append(values, strings.TrimSpace(match[2]))
			}
		case line[0] == '#':
			inTrailer = false
		default:
			others++
			inTrailer = false
		}
	}
	if others > 0 && (!byGit || 3*trailers < others) {
		return nil
	}
	return values
}

// paragraphs splits a message at its blank lines. No line of the result is empty.
func paragraphs(message string) [][]string {
	var all [][]string
	open := false
	for line := range strings.Lines(message) {
		line = strings.TrimRight(line, " \t\r\n")
		switch {
		case line == "":
		case open:
			all[len(all)-1] = append(all[len(all)-1], line)
		default:
			all = append(all, []string{line})
		}
		open = line != ""
	}
	return all
}
