package spokes

import (
	"cmp"
	"fmt"
	"regexp"

	"github.com/blang/semver/v4"
)

// Subscription asks OLM for an operator.
type Subscription struct {
	Namespace, Name, Package, Channel string
	// Manual makes every InstallPlan wait for approval, the first one too.
	Manual bool
}

// SubscriptionStatus is how far a Subscription has come. State is empty until OLM has seen it.
type SubscriptionStatus struct {
	Channel, State, InstalledCSV, CurrentCSV string
}

type subscription struct {
	header
	Spec struct {
		Name                string `json:"name"`
		Channel             string `json:"channel,omitempty"`
		Source              string `json:"source"`
		SourceNamespace     string `json:"sourceNamespace"`
		InstallPlanApproval string `json:"installPlanApproval"`
	} `json:"spec"`
	Status struct {
		State          string    `json:"state,omitempty"`
		CurrentCSV     string    `json:"currentCSV,omitempty"`
		InstalledCSV   string    `json:"installedCSV,omitempty"`
		InstallPlanRef reference `json:"installPlanRef,omitzero"`
		LastUpdated    string    `json:"lastUpdated"`
	} `json:"status"`
}

type installPlan struct {
	header
	Spec struct {
		Approval                   string   `json:"approval"`
		Approved                   bool     `json:"approved"`
		ClusterServiceVersionNames []string `json:"clusterServiceVersionNames"`
	} `json:"spec"`
	Status struct {
		Phase          string   `json:"phase"`
		CatalogSources []string `json:"catalogSources"`
	} `json:"status"`
}

type serviceVersion struct {
	header
	Spec struct {
		DisplayName string `json:"displayName"`
		Version     string `json:"version"`
		Install     struct {
			Strategy string `json:"strategy"`
		} `json:"install"`
	} `json:"spec"`
	Status struct {
		Phase   string `json:"phase"`
		Message string `json:"message,omitempty"`
	} `json:"status"`
}

// olmOperator is a Subscription with its latest plan and its installed CSV, each nil until there is one.
type olmOperator struct {
	subscription subscription
	plan         *installPlan
	csv          *serviceVersion
	// heading is the version of the plan, and installed that of the CSV.
	heading, installed semver.Version
	// channel is the one that OLM has seen, and lag counts the steps since the spec has had another.
	channel string
	lag     int
}

// olmLag is how many steps a Subscription keeps its old status after a change of its channel.
const olmLag = 6

func (o *olmOperator) status() SubscriptionStatus {
	s := o.subscription
	return SubscriptionStatus{s.Spec.Channel, s.Status.State, s.Status.InstalledCSV, s.Status.CurrentCSV}
}

func (c *cluster) findOLM(namespace, name string) *olmOperator {
	for _, o := range c.olm {
		if o.subscription.Metadata.Namespace == namespace && o.subscription.Metadata.Name == name {
			return o
		}
	}
	return nil
}

func (c *cluster) subscribe(s Subscription) {
	o := c.findOLM(s.Namespace, s.Name)
	if o == nil {
		o = &olmOperator{subscription: subscription{header: newHeader(subscriptions, s.Namespace, s.Name)}}
		o.subscription.Status.LastUpdated = now()
		c.olm = append(c.olm, o)
	}
	spec := &o.subscription.Spec
	spec.Name, spec.Channel, spec.InstallPlanApproval = cmp.Or(s.Package, s.Name), s.Channel, "Automatic"
	spec.Source, spec.SourceNamespace = "sandbox", "openshift-marketplace"
	if s.Manual {
		spec.InstallPlanApproval = "Manual"
	}
}

var channelMinor = regexp.MustCompile(`\d+\.\d+$`)

// next returns the version to install next. A channel's head is patch 1 of the minor that its name
// ends in, or else of the cluster's. An update passes through patch 0, so it takes two plans.
func (c *cluster) next(o *olmOperator) (semver.Version, bool) {
	head, err := semver.Parse(channelMinor.FindString(o.channel) + ".1")
	if err != nil {
		head = semver.Version{Major: c.completed.Major, Minor: c.completed.Minor, Patch: 1}
	}
	if first := (semver.Version{Major: head.Major, Minor: head.Minor}); o.csv != nil && o.installed.LT(first) {
		return first, true
	}
	return head, o.csv == nil || o.installed.LT(head)
}

func (c *cluster) stepOLM() bool {
	moved := false
	for _, o := range c.olm {
		if o.lags() {
			moved = true
		} else if c.stepSubscription(o) {
			o.subscription.Status.LastUpdated, moved = now(), true
		}
	}
	return moved
}

func (o *olmOperator) lags() bool {
	if wanted := o.subscription.Spec.Channel; o.csv == nil || o.channel == wanted || o.lag == olmLag {
		o.channel, o.lag = wanted, 0
		return false
	}
	o.lag++
	return true
}

func (c *cluster) stepSubscription(o *olmOperator) bool {
	status := &o.subscription.Status
	next, due := c.next(o)
	switch {
	case o.csv != nil && o.csv.Status.Phase != "Succeeded":
		if c.faults.has(faultHoldSubscription, o.subscription.Metadata.Name) {
			return false
		}
		o.csv.Status.Phase, o.csv.Status.Message = "Succeeded", ""
	case o.plan != nil && o.plan.Spec.Approved && o.plan.Status.Phase != "Complete":
		o.install()
		if _, due := c.next(o); !due {
			status.State = "AtLatestKnown" // As with OLM, this does not wait for the CSV to succeed.
		}
	case due && (o.plan == nil || !o.heading.EQ(next)):
		o.propose(next)
	case !due && status.State != "AtLatestKnown":
		status.State, status.CurrentCSV, status.InstallPlanRef = "AtLatestKnown", status.InstalledCSV, reference{}
		o.plan = nil
	default:
		return false
	}
	return true
}

func (o *olmOperator) propose(version semver.Version) {
	s := &o.subscription
	csv := fmt.Sprintf("%s.v%s", s.Spec.Name, version)
	o.heading = version
	o.plan = &installPlan{header: newHeader(installPlans, s.Metadata.Namespace, fmt.Sprintf("install-%s-%s", s.Metadata.Name, version))}
	o.plan.Spec.Approval, o.plan.Spec.ClusterServiceVersionNames = s.Spec.InstallPlanApproval, []string{csv}
	o.plan.Status.Phase, o.plan.Status.CatalogSources = "RequiresApproval", []string{s.Spec.Source}
	if s.Spec.InstallPlanApproval != "Manual" {
		o.plan.Spec.Approved, o.plan.Status.Phase = true, "Installing"
	}
	s.Status.State, s.Status.CurrentCSV = "UpgradePending", csv
	s.Status.InstallPlanRef = reference{s.Metadata.Namespace, o.plan.Metadata.Name}
}

func (o *olmOperator) install() {
	s := &o.subscription
	o.plan.Status.Phase, o.installed = "Complete", o.heading
	s.Status.State, s.Status.InstalledCSV = "UpgradeAvailable", s.Status.CurrentCSV
	o.csv = &serviceVersion{header: newHeader(serviceVersions, s.Metadata.Namespace, s.Status.CurrentCSV)}
	o.csv.Spec.DisplayName, o.csv.Spec.Version, o.csv.Spec.Install.Strategy = s.Spec.Name, o.installed.String(), "deployment"
	o.csv.Status.Phase, o.csv.Status.Message = "Installing", "waiting for the operator's deployment to become ready"
}
