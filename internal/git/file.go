package git

import (
	"bytes"
	"io"
	"io/fs"
	"time"
)

func (t *tree) Open(name string) (fs.File, error) {
	stat, err := t.Stat(name)
	if err != nil {
		return nil, err
	}
	if stat.IsDir() {
		entries, err := t.ReadDir(name)
		if err != nil {
			return nil, err
		}
		return &openFolder{stat, entries}, nil
	}
	data, err := t.ReadFile(name)
	if err != nil {
		return nil, err
	}
	return &openFile{stat, bytes.NewReader(data)}, nil
}

// info describes a node. Its size is looked up only on demand, since Git must unpack for it.
type info struct {
	name  string
	node  node
	store store
}

func (i info) Name() string       { return i.name }
func (i info) IsDir() bool        { return i.node.kind == kindFolder }
func (i info) Mode() fs.FileMode  { return i.node.kind | 0o444 }
func (i info) ModTime() time.Time { return time.Time{} }
func (i info) Sys() any           { return nil }

func (i info) Size() int64 {
	if i.node.kind != kindFile {
		return 0
	}
	// Reading the file reports the error.
	data, _ := i.store.read(i.node)
	return int64(len(data))
}

type openFile struct {
	stat fs.FileInfo
	*bytes.Reader
}

func (f *openFile) Stat() (fs.FileInfo, error) { return f.stat, nil }
func (f *openFile) Close() error               { return nil }

type openFolder struct {
	stat   fs.FileInfo
	unread []fs.DirEntry
}

func (f *openFolder) Stat() (fs.FileInfo, error) { return f.stat, nil }
func (f *openFolder) Close() error               { return nil }
func (f *openFolder) Read([]byte) (int, error)   { return 0, failed("read", f.stat.Name(), errIsFolder) }

func (f *openFolder) ReadDir(n int) ([]fs.DirEntry, error) {
	if n > 0 && len(f.unread) == 0 {
		return nil, io.EOF
	}
	if n <= 0 || n > len(f.unread) {
		n = len(f.unread)
	}
	next := f.unread[:n]
	f.unread = f.unread[n:]
	return next, nil
}
