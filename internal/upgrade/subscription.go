package upgrade

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/blang/semver/v4"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/wire"
)

// Subscription is an OLM Subscription.
type Subscription struct {
	Spec struct {
		Channel string `json:"channel"`
	} `json:"spec"`
	Status struct {
		State          string `json:"state"`
		CurrentCSV     string `json:"currentCSV"`
		InstalledCSV   string `json:"installedCSV"`
		InstallPlanRef struct {
			Name string `json:"name"`
		} `json:"installPlanRef"`
		Conditions Conditions `json:"conditions"`
	} `json:"status"`
}

// InstallPlan is an OLM InstallPlan.
type InstallPlan struct {
	Metadata Metadata `json:"metadata"`
	Spec     struct {
		Approved bool     `json:"approved"`
		CSVs     []string `json:"clusterServiceVersionNames"`
	} `json:"spec"`
}

// ServiceVersion is an OLM ClusterServiceVersion.
type ServiceVersion struct {
	Status struct {
		Phase   string `json:"phase"`
		Message string `json:"message"`
	} `json:"status"`
}

// OLMSnapshot is one reading of an OLM operator. What does not exist is nil.
type OLMSnapshot struct {
	Subscription *Subscription
	// Plan is the one that waits for approval.
	Plan *InstallPlan
	// Installed is the CSV that the Subscription names as installed.
	Installed *ServiceVersion
}

// JudgeSubscription goes by the expected CSV, never by AtLatestKnown, which still shows for a while
// after the channel or the catalog has changed.
func JudgeSubscription(s OLMSnapshot, want contract.UpgradeSubscription) wire.SubscriptionVerdict {
	if s.Subscription == nil {
		return wire.SubscriptionVerdict{Stage: "the cluster has no such Subscription"}
	}
	status := s.Subscription.Status
	var v wire.SubscriptionVerdict
	if trouble, found := status.Conditions.firstTrue(olmTroubles...); found {
		v.Detail = trouble.describe()
	}
	switch {
	case status.InstalledCSV == want.CSV && s.Installed == nil:
		v.Stage = want.CSV + " does not exist yet"
	case status.InstalledCSV == want.CSV && s.Installed.Status.Phase == "Succeeded":
		return wire.SubscriptionVerdict{Done: true}
	case s.Installed != nil && s.Installed.Status.Phase != "Succeeded" && (status.InstalledCSV == want.CSV || s.Plan == nil):
		v.Stage = fmt.Sprintf("%s is %s", status.InstalledCSV, cmp.Or(s.Installed.Status.Phase, "new"))
		v.Detail = cmp.Or(clip(s.Installed.Status.Message), v.Detail)
	case s.Plan != nil && slices.Contains(s.Plan.Spec.CSVs, status.CurrentCSV) && leadsTo(status.CurrentCSV, want.CSV):
		v.Approve = s.Plan.Metadata.Name
		v.Stage = fmt.Sprintf("the plan %s for %s needs approval", v.Approve, status.CurrentCSV)
	case s.Plan != nil:
		v.Stage = fmt.Sprintf("the plan %s is not approved, since it installs %s and not %s",
			s.Plan.Metadata.Name, strings.Join(s.Plan.Spec.CSVs, ", "), want.CSV)
	default:
		v.Stage = fmt.Sprintf("%s is installed, not %s (%s in the channel %q)",
			cmp.Or(status.InstalledCSV, "nothing"), want.CSV, cmp.Or(status.State, "no state"), s.Subscription.Spec.Channel)
	}
	v.Stage = clip(v.Stage)
	return v
}

// InstalledCSV is empty until OLM has installed one.
func (s OLMSnapshot) InstalledCSV() string {
	if s.Subscription == nil {
		return ""
	}
	return s.Subscription.Status.InstalledCSV
}

// IsAt reports whether a CSV is named, and is the installed one.
func (s OLMSnapshot) IsAt(csv string) bool { return csv != "" && s.InstalledCSV() == csv }

// Unsettled says what OLM has left to do for a Subscription, or "". It has nothing left at the head of the channel,
// or at the pinned CSV if there is one. Just after a change, OLM may not know yet that it has.
func (s OLMSnapshot) Unsettled(pinned string) string {
	if s.Subscription == nil {
		return "the cluster has no such Subscription"
	}
	status := s.Subscription.Status
	busy, isBusy := status.Conditions.firstTrue("ResolutionFailed", "InstallPlanFailed", "BundleUnpackFailed", "BundleUnpacking")
	switch atPin := s.IsAt(pinned); {
	case !atPin && isBusy:
		return busy.describe()
	case !atPin && s.Plan != nil:
		return fmt.Sprintf("the plan %s for %s needs approval", s.Plan.Metadata.Name, status.CurrentCSV)
	case !atPin && (status.State != "AtLatestKnown" || status.InstalledCSV != status.CurrentCSV):
		return "its state is " + cmp.Or(status.State, "not reported yet")
	case s.Installed == nil:
		return cmp.Or(status.InstalledCSV, "its CSV") + " does not exist yet"
	case s.Installed.Status.Phase != "Succeeded":
		return fmt.Sprintf("%s is %s", status.InstalledCSV, cmp.Or(s.Installed.Status.Phase, "new"))
	default:
		return ""
	}
}

var olmTroubles = []string{"ResolutionFailed", "InstallPlanFailed", "BundleUnpackFailed", "InstallPlanMissing", "CatalogSourcesUnhealthy"}

// leadsTo reports whether a CSV is the wanted one, or an earlier version of the same operator.
func leadsTo(csv, want string) bool {
	name, version, ok := splitCSV(csv)
	wantName, wantVersion, wantOK := splitCSV(want)
	return csv == want || ok && wantOK && name == wantName && version.LT(wantVersion)
}

// splitCSV reads "<operator>.v<version>". Some vendors leave the v out.
func splitCSV(csv string) (string, semver.Version, bool) {
	name, rest, _ := strings.Cut(csv, ".")
	version, err := semver.Parse(strings.TrimPrefix(rest, "v"))
	return name, version, err == nil
}
