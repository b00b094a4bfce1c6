package contract

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"
)

// UpgradeRequest is the payload of CommandUpgrade. The least that it needs is {"to":"4.19.3"}.
type UpgradeRequest struct {
	// To is the OpenShift version to reach.
	To string `json:"to"`
	// Action, if set, asks for one part of the upgrade.
	Action UpgradeAction `json:"action,omitempty"`
	// Only, if set, refuses a site whose image-based upgrade stands otherwise.
	Only UpgradeOnly `json:"only,omitempty"`
	// Confirm must be the site's name for a rollback or a finalize. A rollout needs none.
	Confirm string `json:"confirm,omitempty"`
	// Seed, if set, makes the upgrade image-based.
	Seed *UpgradeSeed `json:"seed,omitempty"`
	// PreCache, if set, has the site pull the images of an ordinary upgrade first.
	PreCache *UpgradePreCache `json:"preCache,omitempty"`
	// Image is the release image of To, by digest. With it the cluster needs no update graph.
	Image string `json:"image,omitempty"`
	// Via makes the upgrade EUS to EUS: the control plane passes through this version while the
	// other pools are paused, so that their machines reboot once.
	Via      string `json:"via,omitempty"`
	ViaImage string `json:"viaImage,omitempty"`
	// Channel, if set, becomes the cluster's update channel first.
	Channel string `json:"channel,omitempty"`
	// Override names the preflight checks whose findings shall not stop the upgrade.
	Override []string `json:"override,omitempty"`
	// Acknowledge names the admin gates to acknowledge on the cluster.
	Acknowledge []string `json:"acknowledge,omitempty"`
	// Force makes the cluster skip its own preconditions and the release's signature.
	// It overrides no preflight check.
	Force     bool             `json:"force,omitempty"`
	Deadlines UpgradeDeadlines `json:"deadlines,omitzero"`
	// Gates must all hold after the platform's update and before any OLM operator's.
	Gates []UpgradeGate `json:"gates,omitempty"`
	// Subscriptions are the OLM operators to update last, in this order.
	Subscriptions []UpgradeSubscription `json:"subscriptions,omitempty"`
	Reason        string                `json:"reason,omitempty"`
	// By is who asks, in their own words.
	By string `json:"by,omitempty"`
}

// UpgradeDeadlines say when a wait counts as stalled. Each is a duration such as "45m".
type UpgradeDeadlines struct {
	// Acceptance is for the cluster to start a requested update.
	Acceptance string `json:"acceptance,omitempty"`
	// Operator is for each ClusterOperator, from when the update reaches it.
	Operator string `json:"operator,omitempty"`
	// Operators replace Operator for the ClusterOperators that they name.
	Operators map[string]string `json:"operators,omitempty"`
	// ControlPlane is for all the ClusterOperators of one version together.
	ControlPlane string `json:"controlPlane,omitempty"`
	Pool         string `json:"pool,omitempty"`
	Gate         string `json:"gate,omitempty"`
	Subscription string `json:"subscription,omitempty"`
	// Prepare is for the preparation. Pivot is for the pivot, and also for a rollback, a finalize and a discard.
	Prepare string `json:"prepare,omitempty"`
	Pivot   string `json:"pivot,omitempty"`
}

// UpgradeGate is either a condition of a ClusterOperator, or an API that must be served.
type UpgradeGate struct {
	Operator  string `json:"operator,omitempty"`
	Condition string `json:"condition,omitempty"`
	// Status is "True" unless set.
	Status string `json:"status,omitempty"`
	// API is "<resource>.<group>", with "/<version>" after it if only that version will do.
	API string `json:"api,omitempty"`
}

// String returns the API, or "<operator>:<condition>=<status>".
func (g UpgradeGate) String() string {
	if g.API != "" {
		return g.API
	}
	return g.Operator + ":" + g.Condition + "=" + cmp.Or(g.Status, "True")
}

// UpgradeSubscription is an OLM operator to update.
type UpgradeSubscription struct {
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	// Channel, if set, becomes the Subscription's channel.
	Channel string `json:"channel,omitempty"`
	// CSV is the ClusterServiceVersion that must succeed. No plan that goes past it is approved.
	CSV string `json:"csv"`
}

// String returns "<namespace>/<name>".
func (s UpgradeSubscription) String() string { return s.Namespace + "/" + s.Name }

// The preflight checks, as UpgradeRequest.Override names them.
const (
	UpgradeCheckUpgradeable = "upgradeable"
	UpgradeCheckAdminAcks   = "admin-acks"
	UpgradeCheckOperators   = "operators"
	UpgradeCheckPools       = "pools"
	UpgradeCheckOffered     = "offered"
	UpgradeCheckRecommended = "recommended"
	UpgradeCheckJump        = "jump"
	UpgradeCheckDowngrade   = "downgrade"
	UpgradeCheckUnderWay    = "under-way"

	UpgradeCheckSingleNode = "single-node"
	UpgradeCheckContent    = "content"
	UpgradeCheckKlusterlet = "klusterlet"
	UpgradeCheckEnforced   = "enforced-manifests"
	UpgradeCheckExpiry     = "rollback-expiry"
)

// The checks of an image-based upgrade that nothing overrides.
const (
	UpgradeCheckAgent = "lifecycle-agent"
	UpgradeCheckStage = "stage"
)

var upgradeChecks = []string{
	UpgradeCheckUpgradeable, UpgradeCheckAdminAcks, UpgradeCheckOperators, UpgradeCheckPools, UpgradeCheckOffered,
	UpgradeCheckRecommended, UpgradeCheckJump, UpgradeCheckDowngrade, UpgradeCheckUnderWay,
	UpgradeCheckSingleNode, UpgradeCheckContent, UpgradeCheckKlusterlet, UpgradeCheckEnforced, UpgradeCheckExpiry,
}

// These limits keep a request, which every status repeats, small.
const (
	upgradeMaxEntries = 50
	upgradeMaxName    = 253
	upgradeMaxText    = 1000
	upgradeMaxSize    = 8 << 10
)

const (
	upgradeNumber     = `(0|[1-9]\d{0,8})`
	upgradeIdentifier = `(0|[1-9]\d{0,17}|\d*[A-Za-z-][0-9A-Za-z-]*)`
)

var (
	upgradeVersion = regexp.MustCompile(`^` + upgradeNumber + `\.` + upgradeNumber + `\.` + upgradeNumber +
		`(-` + upgradeIdentifier + `(\.` + upgradeIdentifier + `)*)?(\+[0-9A-Za-z-]+(\.[0-9A-Za-z-]+)*)?$`)
	upgradeImage = regexp.MustCompile(`^[A-Za-z0-9\[][\w.:/\[\]-]*(@sha256:[0-9a-f]{64})?$`)
	upgradeName  = regexp.MustCompile(`^[A-Za-z0-9][\w.+-]*$`)
	upgradeAPI   = regexp.MustCompile(`^[a-z][a-z0-9-]*(\.[a-z0-9][a-z0-9-]*)+(/v[a-z0-9]+)?$`)
)

// Validate reports everything that is wrong with the request, without looking at any cluster.
func (r UpgradeRequest) Validate() error { return r.faults().err() }

func (r UpgradeRequest) faults() (f upgradeFaults) {
	if max(len(r.Override), len(r.Acknowledge), len(r.Gates), len(r.Subscriptions), len(r.Deadlines.Operators)) > upgradeMaxEntries {
		return upgradeFaults{{Cause: fmt.Sprintf("no list of an upgrade request may have more than %d entries", upgradeMaxEntries)}}
	}
	if len(fmt.Sprint(r, r.Seed, r.PreCache)) > upgradeMaxSize {
		return upgradeFaults{{Cause: fmt.Sprintf("an upgrade request may not be larger than %d KiB", upgradeMaxSize>>10)}}
	}
	f.releases(r)
	f.only(r)
	if f.action(r); r.Seed != nil {
		f.seed(*r.Seed)
	}
	if r.PreCache != nil {
		f.preCache(r)
	}
	if r.Channel != "" {
		f.match("channel", r.Channel, upgradeName, "a channel such as stable-4.19")
	}
	for _, check := range r.Override {
		if !slices.Contains(upgradeChecks, check) {
			f.add("override", "%.60q is not a check (the checks are %s)", check, strings.Join(upgradeChecks, ", "))
		}
	}
	for _, gate := range r.Acknowledge {
		f.match("acknowledge", gate, upgradeName, "the key of an admin gate")
	}
	f.deadlines(r.Deadlines)
	for i, gate := range r.Gates {
		f.gate(fmt.Sprintf("gates[%d]", i), gate)
	}
	f.subscriptions(r.Subscriptions)
	f.text(r.By, r.Reason)
	return f
}

// upgradeFaults collects what is wrong with a request or a command.
type upgradeFaults []Problem

func (f *upgradeFaults) add(field, format string, args ...any) {
	*f = append(*f, Problem{Field: field, Cause: fmt.Sprintf(format, args...)})
}

func (f upgradeFaults) err() error {
	if len(f) == 0 {
		return nil
	}
	var texts []string
	for _, p := range f {
		texts = append(texts, p.String())
	}
	return errors.New(strings.Join(texts, "; "))
}

func (f *upgradeFaults) match(field, value string, pattern *regexp.Regexp, want string) {
	switch {
	case value == "":
		f.add(field, "is missing (give %s)", want)
	case len(value) > upgradeMaxName:
		f.add(field, "is longer than %d bytes", upgradeMaxName)
	case !pattern.MatchString(value):
		f.add(field, "%q is not %s", value, want)
	}
}

func (f *upgradeFaults) text(by, reason string) {
	if len(by) > upgradeMaxText {
		f.add("by", "is longer than %d bytes", upgradeMaxText)
	}
	if len(reason) > upgradeMaxText {
		f.add("reason", "is longer than %d bytes", upgradeMaxText)
	}
}

func (f *upgradeFaults) releases(r UpgradeRequest) {
	const version = "a full version such as 4.19.3"
	if r.To != "" || !r.Action.Follows() && !r.OnlyPreCaches() {
		f.match("to", r.To, upgradeVersion, version)
	}
	f.image("image", r.Image, r.Force)
	if r.Via == "" && r.ViaImage == "" {
		return
	}
	f.match("via", r.Via, upgradeVersion, version)
	f.image("viaImage", r.ViaImage, r.Force)
	if r.Via == r.To {
		f.add("via", "must be a version between the cluster's and the target")
	}
}

func (f *upgradeFaults) image(field, image string, force bool) {
	if image == "" {
		return
	}
	f.match(field, image, upgradeImage, "an image such as registry.example.com/release@sha256:<64 hex digits>")
	if !force && !strings.Contains(image, "@") {
		f.add(field, "a cluster cannot verify an image by tag (give its digest)")
	}
}

func (f *upgradeFaults) deadlines(d UpgradeDeadlines) {
	duration := func(field, value string) {
		if limit, err := time.ParseDuration(value); err != nil || limit <= 0 {
			f.add("deadlines."+field, "%.60q is not a duration such as 45m or 2h", value)
		}
	}
	for _, named := range [][2]string{
		{"acceptance", d.Acceptance}, {"operator", d.Operator}, {"controlPlane", d.ControlPlane},
		{"pool", d.Pool}, {"gate", d.Gate}, {"subscription", d.Subscription}, {"prepare", d.Prepare}, {"pivot", d.Pivot},
	} {
		if named[1] != "" {
			duration(named[0], named[1])
		}
	}
	//workflowcheck:ignore the keys are sorted
	for _, name := range slices.Sorted(maps.Keys(d.Operators)) {
		f.match("deadlines.operators", name, upgradeName, "the name of a ClusterOperator")
		duration(fmt.Sprintf("operators[%.60q]", name), d.Operators[name])
	}
}

func (f *upgradeFaults) gate(field string, g UpgradeGate) {
	if g.API != "" {
		f.match(field+".api", g.API, upgradeAPI, "<resource>.<group> or <resource>.<group>/<version>")
		if g != (UpgradeGate{API: g.API}) {
			f.add(field, "is either an api or an operator's condition, not both")
		}
		return
	}
	f.match(field+".operator", g.Operator, upgradeName, "the name of a ClusterOperator")
	f.match(field+".condition", g.Condition, upgradeName, "a condition such as Upgradeable")
	if !slices.Contains([]string{"", "True", "False", "Unknown"}, g.Status) {
		f.add(field+".status", "%.60q is not True, False or Unknown", g.Status)
	}
}

func (f *upgradeFaults) subscriptions(subscriptions []UpgradeSubscription) {
	seen := map[string]bool{}
	for i, s := range subscriptions {
		field := fmt.Sprintf("subscriptions[%d]", i)
		f.match(field+".namespace", s.Namespace, upgradeName, "a namespace")
		f.match(field+".name", s.Name, upgradeName, "the name of a Subscription")
		f.match(field+".csv", s.CSV, upgradeName, "the name of a ClusterServiceVersion")
		if s.Channel != "" {
			f.match(field+".channel", s.Channel, upgradeName, "a channel such as stable")
		}
		if seen[s.String()] {
			f.add(field, "names the same Subscription as an earlier entry")
		}
		seen[s.String()] = true
	}
}
