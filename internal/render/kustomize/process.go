package kustomize

import (
	"encoding/gob"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"sync"
	"time"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/render/helm"
)

const (
	// maxChildren lets other builds go on beside a slow one.
	maxChildren = 2
	// idleTime is how long a child is kept with no work. Starting one costs as much as a hundred small builds.
	idleTime = time.Minute
	// maxWait ends a child that gets no processor time, such as one that was suspended.
	maxWait = 15 * time.Minute
)

// job asks a child for one build.
type job struct {
	Dir string
	// Release, if set, is rendered in the place of the kustomization in Dir.
	Release *helm.Release
	Time    time.Duration
	Memory  int
	Parent  int
}

// request is what a child sends: a question about a path, or at last the result.
type request struct {
	Path   string
	Read   bool
	Result *result
}

// answer has a file's content, or else where a path leads. File is empty for a directory.
type answer struct {
	Data      []byte
	Dir, File string
	Error     string
	OwnSchema bool
}

type result struct {
	Texts []string
	// Outputs and Problems are a chart's.
	Outputs  []helm.Output
	Problems []contract.Problem
	Error    string
	TooLarge bool
	// Took is processor time.
	Took time.Duration
}

// child is a process that runs the library, which cannot be stopped or bounded from inside.
type child struct {
	cmd      *exec.Cmd
	to, from *os.File
	out      *gob.Encoder
	in       *gob.Decoder
	retire   *time.Timer
}

// exitError is the end of a child in the middle of a build.
type exitError struct{ *os.ProcessState }

func (e exitError) Error() string { return e.String() }

// children are shared by the whole process, since they share its memory.
var children = childPool{slots: make(chan struct{}, maxChildren)}

type childPool struct {
	// slots has an entry for each build that is under way.
	slots chan struct{}
	mu    sync.Mutex
	idle  []*child
}

// run builds in an idle child, or else in a new one.
func (p *childPool) run(j job, files *guard) (result, error) {
	c, err := p.take()
	if err != nil {
		return result{}, err
	}
	r, err := c.build(j, files)
	if err == nil {
		p.mu.Lock()
		defer p.mu.Unlock()
		c.retire, p.idle = time.AfterFunc(idleTime, c.end), append(p.idle, c)
	}
	return r, err
}

func (p *childPool) take() (*child, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for len(p.idle) > 0 {
		c := p.idle[len(p.idle)-1]
		if p.idle = p.idle[:len(p.idle)-1]; c.retire.Stop() {
			return c, nil
		}
	}
	return startChild()
}

func startChild() (*child, error) {
	program, err := ownProgram()
	if err != nil {
		return nil, err
	}
	// With pipes of their own, whatever another package prints at its init does no harm.
	childIn, to, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	from, childOut, err := os.Pipe()
	if err != nil {
		closeAll(childIn, to)
		return nil, err
	}
	defer closeAll(childIn, childOut)
	cmd := &exec.Cmd{
		Path: program, Args: []string{"ztpflow-kustomize"},
		Env: append(os.Environ(), childVariable+"=1"), ExtraFiles: []*os.File{childIn, childOut},
	}
	if err := cmd.Start(); err != nil {
		closeAll(to, from)
		return nil, fmt.Errorf("start its process: %w", err)
	}
	return &child{cmd: cmd, to: to, from: from, out: gob.NewEncoder(to), in: gob.NewDecoder(from)}, nil
}

func ownProgram() (string, error) {
	// The link still leads to this build after an upgrade has replaced the file.
	const link = "/proc/self/exe"
	if _, err := os.Stat(link); err == nil && runtime.GOOS == "linux" {
		return link, nil
	}
	return os.Executable()
}

func closeAll(pipes ...*os.File) {
	for _, pipe := range pipes {
		_ = pipe.Close() // A pipe has nothing to flush.
	}
}

// build answers the child until it has a result. After an error, or a panic, the child is gone.
func (c *child) build(j job, files *guard) (r result, err error) {
	finished := false
	defer func() {
		if !finished {
			c.end()
			err = exitError{c.cmd.ProcessState}
		}
	}()
	deadline := time.Now().Add(maxWait)
	err = errors.Join(c.to.SetDeadline(deadline), c.from.SetDeadline(deadline), c.out.Encode(j))
	for err == nil {
		var asked request
		if err = c.in.Decode(&asked); err != nil {
			break
		}
		if finished = asked.Result != nil; finished {
			return *asked.Result, nil
		}
		err = c.out.Encode(files.answer(asked))
	}
	return r, err
}

// end leaves the exit status of a child that has already exited as it is.
func (c *child) end() {
	_ = c.cmd.Process.Kill() // It may have exited.
	_ = c.cmd.Wait()         // The status is in ProcessState.
	closeAll(c.to, c.from)
}
