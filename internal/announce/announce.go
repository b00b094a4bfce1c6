// Package announce tells others what happens in the fleet: a webhook of what needs a person, and
// a Git host of what came of a commit.
//
// It watches from outside. Every worker compares what Temporal shows with what it saw last, and
// on a difference signals a small workflow, which alone remembers what has been told. So replicas
// do not repeat each other, a restart loses nothing, and no unit ever waits for a receiver.
package announce

import (
	"cmp"
	"context"
	"fmt"
	"sync"
	"time"

	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/worker"
	"go.temporal.io/sdk/workflow"
	"go.uber.org/zap"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/ztpflow/ztpflow/contract"
)

// These names are stored in histories.
const (
	// taskQueue is apart from the units', so that a slow receiver takes none of their slots.
	taskQueue = "ztpflow-announcements"

	workflowNotifications = "Notifications"
	workflowCommitStatus  = "CommitStatus"
	notificationsID       = "notifications"
	commitStatusPrefix    = "commitstatus/"
	signalLook            = "look"

	activityCompare = "CompareTroubles"
	activityNotify  = "Notify"
	activityHead    = "ReadHead"
	activityPost    = "PostCommitStatus"
	activityOutcome = "Outcome"
)

const (
	headInterval = 2 * time.Second
	// reminderInterval is how long a workflow that somebody terminated stays away.
	reminderInterval = 30 * time.Minute
	lookTimeout      = 2 * time.Minute
)

// Config says whom to tell. It holds secrets, which never leave the process but for their receiver.
type Config struct {
	Temporal client.Client
	Notify
	// Hosts are by the repository's name.
	Hosts map[string]*GitHost
	// Readers has a hub that reads each of those. Outcome waits for what comes of a repository's newest commit.
	Readers map[string]contract.Hub
	Outcome func(ctx context.Context, repo string) (contract.SyncResult, error)
	// Deliveries, if set, returns the function that is told of each attempt on a channel.
	Deliveries func(channel string) func(error)
	Log        *zap.Logger
}

// Notify says where notifications go.
type Notify struct {
	// Source tells this ztpflow from others that report to the same place, also on commit statuses.
	Source string
	// URL is that of the webhook, if there is one. Secret signs each request, and CAFile adds to the system's authorities.
	URL, Secret, CAFile string
	// Format is one of Formats. If it is empty the URL decides.
	Format string
	// Interval is the time between checks for trouble, and the least between two notifications.
	Interval time.Duration
}

// The defaults of Notify.
const (
	DefaultSource   = "ztpflow"
	DefaultInterval = 30 * time.Second
)

type registry interface {
	worker.WorkflowRegistry
	RegisterActivityWithOptions(a any, options activity.RegisterOptions)
}

// Register registers the workflows.
func Register(r worker.WorkflowRegistry) {
	r.RegisterWorkflowWithOptions(notifications, workflow.RegisterOptions{Name: workflowNotifications})
	r.RegisterWorkflowWithOptions(commitStatus, workflow.RegisterOptions{Name: workflowCommitStatus})
}

// announcer holds the activities.
type announcer struct {
	Config
	notified, posted func(error)
	attempts         attempts
}

func (a *announcer) register(r registry) {
	Register(r)
	r.RegisterActivityWithOptions(a.compare, activity.RegisterOptions{Name: activityCompare})
	r.RegisterActivityWithOptions(a.notify, activity.RegisterOptions{Name: activityNotify})
	r.RegisterActivityWithOptions(a.head, activity.RegisterOptions{Name: activityHead})
	r.RegisterActivityWithOptions(a.post, activity.RegisterOptions{Name: activityPost})
}

func newAnnouncer(config Config) *announcer {
	config.Source, config.Interval = cmp.Or(config.Source, DefaultSource), cmp.Or(config.Interval, DefaultInterval)
	if config.Deliveries == nil {
		config.Deliveries = func(string) func(error) { return func(error) {} }
	}
	return &announcer{Config: config, notified: config.Deliveries("webhook"), posted: config.Deliveries("commit_status")}
}

// Start announces until stop is called. With nobody to tell, it starts nothing.
func Start(config Config) (stop func(), err error) {
	if config.URL == "" && len(config.Hosts) == 0 {
		return func() {}, nil
	}
	a := newAnnouncer(config)
	// A request in flight is given the time to end, or the next worker would send it again.
	options := worker.Options{WorkerStopTimeout: 3 * time.Second, DeadlockDetectionTimeout: 5 * time.Second}
	poller := worker.New(config.Temporal, taskQueue, options)
	a.register(poller)
	poller.RegisterActivityWithOptions(config.Outcome, activity.RegisterOptions{Name: activityOutcome})
	if err := poller.Start(); err != nil {
		return nil, fmt.Errorf("start polling Temporal: %w", err)
	}
	ctx, cancel := context.WithCancel(context.Background())
	var pollers sync.WaitGroup
	if a.URL != "" {
		pollers.Go(func() { a.signalChanges(ctx, a.Interval, a.troubleDigest, notificationsID, workflowNotifications) })
	}
	for repo := range a.Hosts {
		head := func(ctx context.Context) (string, error) { return a.head(ctx, repo) }
		pollers.Go(func() { a.signalChanges(ctx, headInterval, head, commitStatusPrefix+repo, workflowCommitStatus) })
	}
	return func() {
		cancel()
		pollers.Wait()
		poller.Stop()
	}, nil
}

// signalChanges signals a workflow whenever look gives something new. The signal carries nothing,
// so it does not matter how many workers send it, or in which order.
func (a *announcer) signalChanges(
	ctx context.Context, interval time.Duration, look func(context.Context) (string, error), workflowID, workflowType string,
) {
	var (
		signalled, lastError string
		reminder             time.Time
	)
	tick := func(ctx context.Context) error {
		ctx, cancel := context.WithTimeout(ctx, lookTimeout)
		defer cancel()
		seen, err := look(ctx)
		if err != nil || seen == signalled && time.Now().Before(reminder) {
			return err
		}
		options := client.StartWorkflowOptions{TaskQueue: taskQueue}
		if _, err := a.Temporal.SignalWithStartWorkflow(ctx, workflowID, signalLook, nil, options, workflowType); err != nil {
			return err
		}
		signalled, reminder = seen, time.Now().Add(reminderInterval)
		return nil
	}
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		switch err := tick(ctx); {
		case err == nil || ctx.Err() != nil:
			lastError = ""
		case err.Error() != lastError:
			lastError = err.Error()
			a.Log.Warn("cannot look for something to announce", zap.String("workflow", workflowID), zap.Error(err))
		}
	}, interval)
}

const (
	firstRetry = 2 * time.Second
	lastRetry  = 5 * time.Minute
	// A run hands over early, since the memory of a fleet in trouble makes each event large.
	maxEvents       = 500
	maxHistoryBytes = 2 << 20
)

// once sets the options of an activity that the workflow itself tries again.
func once(ctx workflow.Context, timeout time.Duration) workflow.Context {
	options := workflow.ActivityOptions{StartToCloseTimeout: timeout, RetryPolicy: &temporal.RetryPolicy{MaximumAttempts: 1}}
	return workflow.WithActivityOptions(ctx, options)
}

func nextRetry(last time.Duration) time.Duration { return min(max(2*last, firstRetry), lastRetry) }

func historyIsLong(ctx workflow.Context) bool {
	info := workflow.GetInfo(ctx)
	return info.GetCurrentHistoryLength() >= maxEvents || info.GetCurrentHistorySize() >= maxHistoryBytes
}

// takeLooks empties the signal's channel, and reports whether it held any.
func takeLooks(ctx workflow.Context) (asked bool) {
	for looks := workflow.GetSignalChannel(ctx, signalLook); looks.ReceiveAsync(nil); {
		asked = true
	}
	return asked
}

// awaitLook waits for a signal, or until the given time if that is not zero.
func awaitLook(ctx workflow.Context, until time.Time) error {
	looks := workflow.GetSignalChannel(ctx, signalLook)
	asked := func() bool { return looks.Len() > 0 }
	if until.IsZero() {
		return workflow.Await(ctx, asked)
	}
	left := until.Sub(workflow.Now(ctx))
	if left <= 0 {
		return ctx.Err()
	}
	_, err := workflow.AwaitWithTimeout(ctx, left, asked)
	return err
}
