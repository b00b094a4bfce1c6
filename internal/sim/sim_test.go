package sim_test

import (
	"bytes"
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/util/keyutil"

	"github.com/ztpflow/ztpflow/internal/child"
	"github.com/ztpflow/ztpflow/internal/sim"
	"github.com/ztpflow/ztpflow/internal/sim/command"
	"github.com/ztpflow/ztpflow/internal/sim/kinds"
	"github.com/ztpflow/ztpflow/tests/need"
)

const (
	step      = 20 * time.Millisecond
	waitLimit = 90 * time.Second
)

// scenarios each get a site of their own on one hub.
var scenarios = []func(site){
	installEndsInAnAvailableCluster, threeNodesNeedThreeHosts, missingPrerequisitesStallAndHeal, holdsStopAtEachStage,
	installFails, installIsCancelled, hostNeverBoots, bmcFaultsShowOnlyOnTheHost, installedSiteRefusesChanges,
	offlineSpokeLosesItsLease, imageInstallTimesOutAndStillSucceeds, hostInAnotherNamespaceInstalls,

	orderlyTeardownLeavesTheMachineRunning, retainedNamespaceCanBeReinstalled, managedHostIsWipedAndPoweredOff,
	cleaningHangsWithoutItsNetwork, deletingTheNamespaceFirstHangs, unreachableBMCIsSkippedInTheEnd, stuckFinalizersAreKept,
	workerIsDrainedAndWiped, unlabelledPausedHostIsNeverDeleted, dependentsCanBeOrphaned,

	policyCompliesOnlyOnceEnforced, restrictedBindingPlacesNothing, placementNeedsSetBindingAndTolerations,
	policySetBindsItsMembers, verdictGoesStaleWhileTheSpokeIsSilent, policyNeverComplies, policyFlapsOnce,
	subscriptionWaitsForApproval, dependencyKeepsAPolicyPending, hubTemplatesMakeAReplicaDiffer,
	labelsAndClaimsComeAfterAvailable, replicaGoesOnEnforcingIfThePlacementGoesWithTheBinding,

	workIsAppliedAgainAndTakesAlongWhatIsNotOrphaned, workNeedsARoleAndItsFeedbackCanBeStale,
}

func TestSandbox(t *testing.T) {
	kubeconfig := filepath.Join(t.TempDir(), "kubeconfig")
	run(t, kubeconfig, "up", "--kubeconfig-out", kubeconfig)
	play(t, kubeconfig, scenarios...)
}

func TestAttachedToStockServerWithRealSchemas(t *testing.T) {
	play(t, attach(t), scenarios...)
}

func TestRealControllerManagerDoesNoHarm(t *testing.T) {
	manager := need.Program(t, "kube-controller-manager")
	kubeconfig := attach(t)
	start(t, manager, "--kubeconfig", kubeconfig, "--controllers", "garbagecollector,namespace", "--secure-port", "0", "--leader-elect=false")
	play(t, kubeconfig, orderlyTeardownLeavesTheMachineRunning, deletingTheNamespaceFirstHangs, dependentsCanBeOrphaned)
}

func attach(t *testing.T) (kubeconfig string) {
	crds := need.Shared(t, "crds/hub")
	kubeconfig = startStockServer(t)
	ready := filepath.Join(t.TempDir(), "ready")
	// The definitions come second, so the sandbox must also pick up kinds that are added while it runs.
	run(t, ready, "attach", "--kubeconfig", kubeconfig, "--ready-file", ready)
	hub := connect(t, kubeconfig)
	files, err := filepath.Glob(filepath.Join(crds, "*.yaml"))
	require.NoError(t, err)
	for _, file := range files {
		text, err := os.ReadFile(file)
		require.NoError(t, err)
		hub.apply(string(text))
	}
	return kubeconfig
}

func play(t *testing.T, kubeconfig string, scenarios ...func(site)) {
	hub := connect(t, kubeconfig)
	hub.await(kinds.ManagedClusterSet, "global", "metadata.name", "global")
	for _, scenario := range scenarios {
		t.Run(nameOf(reflect.ValueOf(scenario)), func(t *testing.T) {
			t.Parallel()
			s := hub
			s.TB, s.name = t, "s"+strings.ToLower(rand.Text()[:8])
			s.apply(`{kind: Namespace, metadata: {name: SITE}}`)
			scenario(s)
		})
	}
}

func nameOf(scenario reflect.Value) string {
	return strings.TrimPrefix(filepath.Ext(runtime.FuncForPC(scenario.Pointer()).Name()), ".")
}

func TestRestartKeepsSitesAndVerdicts(t *testing.T) {
	dir := t.TempDir()
	kubeconfig := filepath.Join(dir, "kubeconfig")
	stop := run(t, kubeconfig, "up", "--kubeconfig-out", kubeconfig, "--data-dir", dir)
	s := connect(t, kubeconfig)
	s.installWithPolicy(configMap("one"))
	s.enforceOnce()
	before := s.lastEvent()
	stop()

	require.NoError(t, os.Remove(kubeconfig))
	run(t, kubeconfig, "up", "--kubeconfig-out", kubeconfig, "--data-dir", dir)
	s = connect(t, kubeconfig)
	s.awaitSpoke()
	s.stays(kinds.Policy, s.replica(), "status.details.0.history.0.eventName", before)
	assert.Equal(t, "1", s.record("installs"))
}

func TestKindCanBeRemovedAndAddedAgain(t *testing.T) {
	kubeconfig := filepath.Join(t.TempDir(), "kubeconfig")
	run(t, kubeconfig, "up", "--kubeconfig-out", kubeconfig)
	s := connect(t, kubeconfig)
	const name = "infraenvs.agent-install.openshift.io"
	definition := s.get(kinds.CustomResourceDefinition, name)
	s.deleteAndWait(kinds.CustomResourceDefinition, name)

	s.apply(`{kind: CustomResourceDefinition, metadata: {name: ` + name + `}, spec: ` + definition.text("spec") + `}`)
	s.install()
}

// run starts ztpsim, and waits for a file. Whatever it logs as an error, such as a write that a schema refuses, fails the test.
func run(t testing.TB, readyFile string, args ...string) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	var log bytes.Buffer
	done := make(chan struct{})
	go func() {
		defer close(done)
		assert.Zero(t, command.Run(ctx, append(args, "--step", step.String()), io.Discard, &log), &log)
		for line := range strings.Lines(log.String()) {
			assert.NotRegexp(t, "\t(ERROR|WARN)\t", line)
		}
	}()
	stop = func() { cancel(); <-done }
	t.Cleanup(stop)
	require.Eventually(t, func() bool { _, err := os.Stat(readyFile); return err == nil }, waitLimit, step)
	return stop
}

func connect(t testing.TB, kubeconfig string) site {
	config, err := clientcmd.BuildConfigFromFlags("", kubeconfig)
	require.NoError(t, err)
	config.QPS, config.WarningHandler = -1, rest.NoWarnings{}
	return site{TB: t, client: dynamic.NewForConfigOrDie(config), name: "oslo"}
}

func start(t *testing.T, program string, args ...string) {
	cmd := exec.Command(program, args...)
	require.NoError(t, cmd.Start())
	t.Cleanup(func() {
		_ = cmd.Process.Kill()
		assert.ErrorContains(t, cmd.Wait(), "killed", "%s ended by itself", program)
	})
}

func startStockServer(t *testing.T) (kubeconfig string) {
	etcd, apiserver, dir := need.Program(t, "etcd"), need.Program(t, "kube-apiserver"), t.TempDir()
	write := func(name string, content []byte) string {
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), content, 0o600))
		return filepath.Join(dir, name)
	}
	port := func() int {
		port, err := child.FreePort()
		require.NoError(t, err)
		return port
	}
	key, err := keyutil.MakeEllipticPrivateKeyPEM()
	require.NoError(t, err)
	store, secure, token := fmt.Sprint("http://127.0.0.1:", port()), port(), rand.Text()
	start(t, etcd, "--data-dir", filepath.Join(dir, "etcd"), "--unsafe-no-fsync", "--listen-client-urls", store,
		"--advertise-client-urls", store, "--listen-peer-urls", fmt.Sprint("http://127.0.0.1:", port()))
	start(t, apiserver, "--etcd-servers", store, "--cert-dir", dir, "--bind-address", "127.0.0.1", "--advertise-address", "127.0.0.1",
		"--secure-port", fmt.Sprint(secure), "--endpoint-reconciler-type", "none", "--service-cluster-ip-range", "192.0.2.0/24",
		"--token-auth-file", write("tokens", []byte(token+",admin,1,system:masters\n")), "--service-account-issuer", "https://127.0.0.1",
		"--service-account-key-file", write("key", key), "--service-account-signing-key-file", write("key", key))

	config := &rest.Config{Host: fmt.Sprint("https://127.0.0.1:", secure), BearerToken: token}
	require.EventuallyWithT(t, func(c *assert.CollectT) {
		config.CAData, err = os.ReadFile(filepath.Join(dir, "apiserver.crt"))
		require.NoError(c, err)
		client, err := discovery.NewDiscoveryClientForConfig(config)
		require.NoError(c, err)
		require.NoError(c, client.RESTClient().Get().AbsPath("/readyz").Do(t.Context()).Error())
	}, waitLimit, 200*time.Millisecond)
	text, err := sim.Kubeconfig(config)
	require.NoError(t, err)
	return write("kubeconfig", text)
}
