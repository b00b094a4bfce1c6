// Demo installs the example sites on a sandbox hub, and stays up until it is interrupted.
// It runs from the top of the checkout, with ztpflow and ztpsim beside it: use `make demo`.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"strconv"
	"syscall"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/apiclient"
	"github.com/ztpflow/ztpflow/internal/child"
)

// The ports that ztpflow takes by default. The demo uses others if these are taken.
const apiPort, temporalPort, uiPort = 8080, 7233, 8233

func main() {
	step := flag.Duration("step", time.Second, "length of one simulated step; an install takes about 15")
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	err := run(ctx, *step)
	interrupted := ctx.Err() != nil
	stop()
	if !interrupted {
		fmt.Fprintln(os.Stderr, "demo:", err)
		os.Exit(1)
	}
	fmt.Println("\nStopped, and removed the sandbox.")
}

// demo is a sandbox hub, a Git repository and a server.
type demo struct {
	group *child.Group
	// bin holds ztpflow and ztpsim.
	bin     string
	api, ui int
	running []*child.Process
	// fail ends the demo with a reason.
	fail context.CancelCauseFunc
}

// run returns only when the demo is interrupted or has failed.
func run(ctx context.Context, step time.Duration) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	group, err := child.NewGroup("ztpflow-demo-")
	if err != nil {
		return err
	}
	ctx, fail := context.WithCancelCause(ctx)
	d := &demo{group: group, bin: filepath.Dir(self), fail: fail}
	defer d.stop()

	if err := d.makeRepository(); err != nil {
		return err
	}
	if err := d.startSandbox(ctx, step); err != nil {
		return err
	}
	if err := d.startServer(); err != nil {
		return err
	}
	if err := d.showInstalls(ctx); err != nil {
		return err
	}
	d.printNextSteps()
	<-ctx.Done()
	return context.Cause(ctx)
}

func (d *demo) path(name string) string { return filepath.Join(d.group.Dir, name) }

func (d *demo) makeRepository() error {
	repo := d.path("fleet")
	fmt.Println("Making a Git repository from examples/repository, in", repo)
	if err := os.CopyFS(repo, os.DirFS("examples/repository")); err != nil {
		return fmt.Errorf("copying examples/repository: %w; run `make demo` at the top of the checkout", err)
	}
	for _, args := range [][]string{
		{"init", "--template="},
		{"add", "--all"},
		{"-c", "user.name=Demo", "-c", "user.email=demo@example.com", "commit", "--message", "Add two sites and their policies"},
	} {
		cmd := d.group.Command("git", args...)
		// The user's own settings could ask for a signature, or run hooks.
		cmd.Dir, cmd.Env = repo, []string{"PATH=" + os.Getenv("PATH"), "GIT_CONFIG_NOSYSTEM=1"}
		if output, err := cmd.CombinedOutput(); err != nil {
			return fmt.Errorf("git %v: %w\n%s", args, err, output)
		}
	}
	return nil
}

func (d *demo) startSandbox(ctx context.Context, step time.Duration) error {
	fmt.Println("Starting the sandbox hub")
	if err := d.start("ztpsim", "up", "--kubeconfig-out", d.path("kubeconfig"), "--step", step.String()); err != nil {
		return err
	}
	return poll(ctx, func() bool {
		_, err := os.Stat(d.path("kubeconfig"))
		return err == nil
	})
}

func (d *demo) startServer() error {
	api, errAPI := child.FreePort(apiPort)
	temporal, errTemporal := child.FreePort(temporalPort)
	ui, errUI := child.FreePort(uiPort)
	if err := errors.Join(errAPI, errTemporal, errUI); err != nil {
		return err
	}
	d.api, d.ui = api, ui
	fmt.Printf("Starting ztpflow, with its pages at %s\n\n", d.serverURL())
	return d.start("ztpflow", "serve", "--repo", d.path("fleet"), "--path", "sites", "--path", "policies", "--poll", "10s",
		"--reference", "examples/reference", "--kubeconfig", d.path("kubeconfig"), "--data-dir", d.path("data"),
		"--listen", child.Loopback(api), "--temporal-port", strconv.Itoa(temporal), "--ui-port", strconv.Itoa(ui))
}

// start runs one of our programs. If it ends, so does the demo.
func (d *demo) start(program string, args ...string) error {
	log := d.path(program + ".log")
	process, err := child.Start(d.group.Command(filepath.Join(d.bin, program), args...), log)
	if err != nil {
		return fmt.Errorf("starting %s: %w", program, err)
	}
	d.running = append(d.running, process)
	go func() {
		<-process.Done()
		output, _ := os.ReadFile(log) // The exit status alone will do.
		d.fail(fmt.Errorf("%s ended (%v):\n%s", program, process.State(), output[max(0, len(output)-4096):]))
	}()
	return nil
}

func (d *demo) stop() {
	for _, process := range slices.Backward(d.running) {
		process.Stop(syscall.SIGTERM)
	}
	if err := d.group.Close(); err != nil {
		fmt.Fprintln(os.Stderr, "demo:", err)
	}
}

func (d *demo) printNextSteps() {
	server := ""
	if d.api != apiPort {
		server = " --server " + d.serverURL()
	}
	fmt.Printf(`
The sites are Ready.

  The fleet        %[5]s
  Temporal UI      http://%[1]s
  Git repository   %[2]s (commit there to change the fleet)
  Sandbox hub      kubectl --kubeconfig %[3]s get managedclusters

In another terminal, try an upgrade that succeeds, one that sticks and says where, and a deprovision:

  bin/ztpflow upgrade start oslo-12 --to 4.19.3 --wait%[4]s
  bin/ztpflow upgrade start bergen-3 --to 4.19.3 --deadline storage=10s --wait%[4]s
  bin/ztpflow site deprovision oslo-12 --confirm oslo-12 --wait%[4]s

"bin/ztpflow site list%[4]s" shows the fleet. Press Ctrl-C to stop.
`, child.Loopback(d.ui), d.path("fleet"), d.path("kubeconfig"), server, d.serverURL())
}

func (d *demo) serverURL() string { return "http://" + child.Loopback(d.api) }

// poll calls done until it returns true.
func poll(ctx context.Context, done func() bool) error {
	_ = wait.PollUntilContextCancel(ctx, 500*time.Millisecond, true, func(context.Context) (bool, error) { return done(), nil })
	return context.Cause(ctx)
}

// showInstalls prints each change in the sites' status, until all are Ready.
func (d *demo) showInstalls(ctx context.Context) error {
	sites, err := exampleSites()
	if err != nil {
		return err
	}
	began, shown, api := time.Now(), map[string]string{}, &apiclient.Client{Server: d.serverURL()}
	return poll(ctx, func() bool {
		ready := 0
		for _, site := range sites {
			status, err := apiclient.Get[contract.Status](ctx, api, "/sites/"+site)
			if err != nil { // The server is starting, or has yet to find the site.
				continue
			}
			if line := describe(status); line != shown[site] {
				shown[site] = line
				fmt.Printf("%3.0fs  %s\n", time.Since(began).Seconds(), line)
			}
			if status.Phase == contract.Ready {
				ready++
			}
		}
		return ready == len(sites)
	})
}

// exampleSites returns the sites' names. Each has a folder of that name.
func exampleSites() ([]string, error) {
	entries, err := os.ReadDir("examples/repository/sites")
	var sites []string
	for _, entry := range entries {
		if entry.IsDir() {
			sites = append(sites, entry.Name())
		}
	}
	return sites, err
}

func describe(s contract.Status) string {
	percent := ""
	if s.Percent != nil {
		percent = fmt.Sprintf("%d%%", *s.Percent)
	}
	return fmt.Sprintf("%-9s %-12s %4s  %s", s.Name, s.Phase, percent, s.Message)
}
