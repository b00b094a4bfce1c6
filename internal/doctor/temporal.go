package doctor

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strconv"

	"go.temporal.io/api/enums/v1"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/visibility"
)

func examineTemporal(ctx context.Context, s Settings) []Finding {
	if s.Observes {
		return nil
	}
	if s.Temporal == nil {
		return examinePorts(s.Ports)
	}
	temporal, err := s.Temporal(ctx)
	if err != nil {
		return []Finding{failure(checkTemporal, err, "check --temporal-address")}
	}
	defer temporal.Close()
	ctx, cancel := context.WithTimeout(ctx, 2*requestTimeout)
	defer cancel()

	findings := []Finding{passed(checkTemporal, "the server answers, and has the namespace %s", s.Namespace)}
	switch command, err := visibility.Attributes(s.Hubs[0].Name != "").Missing(ctx, temporal, s.Namespace); {
	case err != nil:
		findings = append(findings, failure(checkTemporal, err, "let this identity list the namespace's workflows"))
	case command != "":
		fix := "start a server, which adds them if it may, or run:\n" + command
		findings = append(findings, Finding{checkTemporal, Warning, "search attributes are missing", fix})
	}
	polled := contract.Hub{}
	if s.Hubs[0].Name != "" {
		polled = contract.AnyHub
	}
	switch queue, err := temporal.DescribeTaskQueue(ctx, polled.TaskQueue(), enums.TASK_QUEUE_TYPE_WORKFLOW); {
	case err != nil:
		const fix = "let this identity describe the namespace's task queues"
		return append(findings, Finding{checkTemporal, Skipped, "cannot ask for the workers: " + err.Error(), fix})
	case len(queue.GetPollers()) == 0:
		const fix = "start 'ztpflow worker' or 'ztpflow serve'"
		return append(findings, Finding{checkTemporal, Warning, "no worker has polled in the last minutes", fix})
	default:
		return append(findings, passed(checkTemporal, "workers that polled in the last minutes: %d", len(queue.GetPollers())))
	}
}

// examinePorts only warns, since what holds a port may be the very server that is being checked.
func examinePorts(ports map[string]int) (findings []Finding) {
	for _, flag := range slices.Sorted(maps.Keys(ports)) {
		listener, err := net.Listen("tcp", net.JoinHostPort("127.0.0.1", strconv.Itoa(ports[flag])))
		if err == nil {
			err = listener.Close()
		}
		if err != nil {
			cause := fmt.Sprintf("the embedded server cannot have port %d: %v", ports[flag], errors.Unwrap(err))
			fix := "nothing, if ztpflow is running there; otherwise choose another with " + flag
			findings = append(findings, Finding{checkTemporal, Warning, cause, fix})
		}
	}
	if len(findings) == 0 {
		return []Finding{passed(checkTemporal, "embedded, and its ports are free")}
	}
	return findings
}

// examineDataDir tries the nearest folder that exists, and so leaves nothing behind.
func examineDataDir(dir string) Finding {
	existing := dir
	for filepath.Dir(existing) != existing {
		if _, err := os.Stat(existing); !errors.Is(err, fs.ErrNotExist) {
			break
		}
		existing = filepath.Dir(existing)
	}
	probe, err := os.CreateTemp(existing, ".doctor-")
	if err == nil {
		err = errors.Join(probe.Close(), os.Remove(probe.Name()))
	}
	if err != nil {
		const fix = "give --data-dir a folder that this user may write"
		return Finding{checkData, Failed, fmt.Sprintf("%s cannot be written: %v", dir, err), fix}
	}
	return passed(checkData, "%s can be written", dir)
}
