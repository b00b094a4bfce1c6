package kustomize

import (
	"encoding/gob"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"syscall"
	"time"

	"sigs.k8s.io/kustomize/api/krusty"
	"sigs.k8s.io/kustomize/kyaml/filesys"
	"sigs.k8s.io/kustomize/kyaml/openapi"
)

// childVariable is set in the environment of a process that runs the library for its parent.
const childVariable = "ZTPFLOW_KUSTOMIZE_CHILD"

// The exit statuses of a child that has passed a limit.
const (
	exitTime   = 70
	exitMemory = 71
)

// watchInterval is how often a child looks at what it has used.
const watchInterval = 10 * time.Millisecond

// The child is this same program. Taking over before main makes that work for any program that
// links this package, a test included.
func init() {
	if os.Getenv(childVariable) == "" {
		return
	}
	// An init runs locked to its thread, which makes every switch of goroutines slow.
	go func() {
		serve(os.NewFile(3, "from the parent"), os.NewFile(4, "to the parent"))
		os.Exit(0)
	}()
	select {}
}

// serve runs one build after another, until the parent closes the pipe.
func serve(in, out *os.File) {
	// systemd signals all processes of a service, and a build that it cut short would look broken.
	signal.Ignore(syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP)
	// Only Linux has this file. If memory runs out, the child should go and not the server.
	_ = os.WriteFile("/proc/self/oom_score_adj", []byte("1000"), 0)
	// The collector's threads count as processor time, which should not depend on the number of cores.
	runtime.GOMAXPROCS(2)
	debug.SetGCPercent(400)
	parent := &parentFiles{FileSystem: filesys.MakeFsInMemory(), in: gob.NewDecoder(in), out: gob.NewEncoder(out)}
	for {
		var j job
		if parent.in.Decode(&j) != nil {
			return
		}
		started, done := processorTime(), make(chan struct{})
		debug.SetMemoryLimit(int64(j.Memory) / 4 * 3)
		go watch(j, started, done)
		result := parent.do(j)
		close(done)
		result.Took = processorTime() - started
		if parent.out.Encode(request{Result: &result}) != nil {
			return
		}
	}
}

// watch ends the process when a build passes a limit, or the parent is gone.
func watch(j job, started time.Duration, done <-chan struct{}) {
	ticker := time.NewTicker(watchInterval)
	defer ticker.Stop()
	memory := []metrics.Sample{{Name: "/memory/classes/total:bytes"}, {Name: "/memory/classes/heap/released:bytes"}}
	for {
		select {
		case <-done:
			return
		case <-ticker.C:
		}
		switch metrics.Read(memory); {
		case memory[0].Value.Uint64()-memory[1].Value.Uint64() > uint64(j.Memory):
			os.Exit(exitMemory)
		case processorTime()-started > j.Time:
			os.Exit(exitTime)
		case os.Getppid() != j.Parent:
			os.Exit(0)
		}
	}
}

func processorTime() time.Duration {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage) // It fails only on wrong arguments.
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

// parentFiles is the file system that the library sees. The parent's guard answers for it.
type parentFiles struct {
	// FileSystem is an empty one in memory, for the methods that a build has no use for.
	filesys.FileSystem
	in  *gob.Decoder
	out *gob.Encoder
	// ownSchema is true once this build has met an OpenAPI schema.
	ownSchema bool
}

func (p *parentFiles) do(j job) result {
	if j.Release != nil {
		return renderChart(j.Release)
	}
	return p.build(j.Dir)
}

func (p *parentFiles) build(dir string) (r result) {
	defer func() {
		// The library panics on a bad schema, and on some bad patches.
		fault := recover()
		if fault != nil {
			r = result{Error: fmt.Sprint(fault)}
		}
		// Loading the built-in schema is slow, so it stays unless this build put another in.
		if fault != nil || p.ownSchema {
			openapi.ResetOpenAPI()
		}
		p.ownSchema = false
	}()
	built, err := krusty.MakeKustomizer(krusty.MakeDefaultOptions()).Run(p, dir)
	if err != nil {
		return result{Error: err.Error()}
	}
	size := 0
	for _, resource := range built.Resources() {
		text, err := resource.RNode.String()
		if err != nil {
			return result{Error: err.Error()}
		}
		if size += len(text); size > maxOutput {
			return result{TooLarge: true}
		}
		r.Texts = append(r.Texts, text)
	}
	return r
}

func (p *parentFiles) ask(r request) (a answer, err error) {
	if p.out.Encode(r) != nil || p.in.Decode(&a) != nil {
		os.Exit(0)
	}
	if a.OwnSchema && !p.ownSchema {
		p.ownSchema = true
		// The library adds a schema to whatever it has loaded. With nothing loaded, the built-in
		// kinds would lose their own.
		openapi.ResetOpenAPI()
		openapi.Schema()
	}
	if a.Error != "" {
		err = errors.New(a.Error)
	}
	return a, err
}

func (p *parentFiles) Exists(name string) bool {
	_, _, err := p.CleanedAbs(name)
	return err == nil
}

func (p *parentFiles) IsDir(name string) bool {
	_, file, err := p.CleanedAbs(name)
	return err == nil && file == ""
}

func (p *parentFiles) CleanedAbs(name string) (filesys.ConfirmedDir, string, error) {
	a, err := p.ask(request{Path: name})
	return filesys.ConfirmedDir(a.Dir), a.File, err
}

func (p *parentFiles) ReadFile(name string) ([]byte, error) {
	a, err := p.ask(request{Path: name, Read: true})
	return a.Data, err
}
