package rolloutfile

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/yamldoc"
)

const (
	ibguAPIVersion = "lcm.openshift.io/v1alpha1"
	ibguKind       = "ImageBasedGroupUpgrade"
	// ibguLabels begins the labels in which TALM keeps each cluster's results.
	ibguLabels = "lcm.openshift.io/ibgu-"
)

// ibguActions have the letter of each action in ibguPlans, and its step. TALM tells the sites for an action by its labels.
var ibguActions = map[string]struct {
	letter string
	step   contract.RolloutStep
}{
	"Prep":             {"P", contract.RolloutStep{Action: contract.UpgradeActionPrepare}},
	"Upgrade":          {"U", contract.RolloutStep{Only: contract.OnlyPrepared}},
	"FinalizeUpgrade":  {"F", contract.RolloutStep{Action: contract.UpgradeActionFinalize, Only: contract.OnlyUpgraded}},
	"Rollback":         {"R", contract.RolloutStep{Action: contract.UpgradeActionRollback, Only: contract.OnlyUpgraded}},
	"FinalizeRollback": {"G", contract.RolloutStep{Action: contract.UpgradeActionFinalize, Only: contract.OnlyRolledBack}},
	"Abort":            {"A", contract.RolloutStep{Action: contract.UpgradeActionDiscard, Only: contract.OnlyNotUpgraded}},
	"AbortOnFailure":   {"X", contract.RolloutStep{Action: contract.UpgradeActionDiscard, Only: contract.OnlyFailed}},
}

// ibguPlans are those that the CRD admits, with a slash between items. The first items of each are a plan too.
var ibguPlans = strings.Fields(`P U F R G A X P/U PU U/F UF P/U/F P/UF PU/F PUF R/G RG P/A P/X P/X/U P/X/U/X P/X/U/X/F
	P/U/X P/U/X/F PU/X PU/X/F`)

// ibguNames say where, below spec, an ImageBasedGroupUpgrade has a request's fields. A slash leads to the top.
var ibguNames = map[string]string{
	"sites": "clusterLabelSelectors", "upgrade": "ibuSpec", "upgrade.to": "ibuSpec.seedImageRef.version",
	"upgrade.seed.image": "ibuSpec.seedImageRef.image", "upgrade.seed.pullSecret": "ibuSpec.seedImageRef.pullSecretRef.name",
	"upgrade.seed.backups": "ibuSpec.oadpContent", "upgrade.seed.extraManifests": "ibuSpec.extraManifests",
	"upgrade.seed.annotations": "/metadata.annotations",
}

type ibguFile struct {
	APIVersion string          `json:"apiVersion"`
	Kind       string          `json:"kind"`
	Metadata   yamldoc.Ignored `json:"metadata"`
	Spec       struct {
		IBU       ibuSpec                `json:"ibuSpec"`
		Selectors []metav1.LabelSelector `json:"clusterLabelSelectors"`
		Plan      []ibguItem             `json:"plan"`
	} `json:"spec"`
	Status yamldoc.Ignored `json:"status"`
}

type ibuSpec struct {
	// The plan sets the stage.
	Stage yamldoc.Ignored `json:"stage"`
	Seed  struct {
		Version    string `json:"version"`
		Image      string `json:"image"`
		PullSecret struct {
			Name string `json:"name"`
		} `json:"pullSecretRef"`
	} `json:"seedImageRef"`
	OADPContent    []talmReference `json:"oadpContent"`
	ExtraManifests []talmReference `json:"extraManifests"`
	AutoRollback   struct {
		Seconds int32 `json:"initMonitorTimeoutSeconds"`
	} `json:"autoRollbackOnFailure"`
}

type ibguItem struct {
	Actions  []string `json:"actions"`
	Strategy struct {
		MaxConcurrency int  `json:"maxConcurrency"`
		Timeout        *int `json:"timeout"`
	} `json:"rolloutStrategy"`
}

func (r *reader) readIBGU(top yamldoc.Field) {
	var file ibguFile
	if !decode(r, top, ibguAPIVersion, &file) {
		return
	}
	at := top.Get("spec")
	r.request = contract.RolloutRequest{
		Name: top.Get("metadata", "name").Text(), FailureBudget: "100%",
		Selectors: r.labelSelectors(file.Spec.Selectors, at.Get("clusterLabelSelectors")),
	}
	for i, item := range at.Get("clusterLabelSelectors").Items() {
		if strings.Contains(r.request.Selectors[i], ibguLabels) {
			const fix = "remove it, since each action goes by the stage that the site reports"
			r.Warn(item.Place, "the selector has a label "+ibguLabels+"..., which only TALM sets", fix)
		}
	}
	if len(r.request.Selectors) == 0 {
		r.Error(at.Get("clusterLabelSelectors").Place, "no site is chosen", "give a selector")
	}
	if r.readPlan(file.Spec.Plan, at.Get("plan")); !r.Failed() {
		r.readSeed(file.Spec.IBU, top)
	}
	if !r.Failed() {
		r.checkRequest(top, ibguNames)
	}
}

func (r *reader) readPlan(plan []ibguItem, at yamldoc.Field) {
	if len(plan) == 0 {
		r.Error(at.Place, "there is nothing to do", "add an item, such as one with the action Prep")
	}
	var earlier string
	for i, item := range at.Items() {
		letters := r.letters(item.Get("actions"))
		if letters == "" {
			return
		}
		if !slices.Contains(ibguPlans, earlier+letters) {
			r.Error(item.Get("actions").Place, "TALM has no plan with "+spell(letters)+" here", followers(earlier))
			return
		}
		earlier += letters + "/"
		sites, timeout := r.pace(plan[i].Strategy.MaxConcurrency, plan[i].Strategy.Timeout, item.Get("rolloutStrategy"))
		if sites < 1 {
			r.Error(item.Get("rolloutStrategy", "maxConcurrency").Place, "must be 1 or more", "")
		}
		for j, action := range plan[i].Actions {
			step := ibguActions[action].step
			step.MaxConcurrency, step.SiteTimeout, step.AfterAll = sites, timeout, i > 0 && j == 0
			if action == "Upgrade" && j > 0 {
				// A whole upgrade begins with the Prep that its item has before it.
				r.request.Plan[len(r.request.Plan)-1].Action = ""
			} else {
				r.request.Plan = append(r.request.Plan, step)
			}
		}
	}
	course := contract.Course(r.request.Plan)
	for i, step := range course {
		if !course.Ahead(i) && (i == 0 || step.Only != contract.OnlyFailed) {
			r.request.MaxConcurrency = max(r.request.MaxConcurrency, step.MaxConcurrency)
		}
	}
}

// letters returns those of an item's actions, or "" after an error.
func (r *reader) letters(actions yamldoc.Field) (letters string) {
	names := actionNames()
	if len(actions.Items()) == 0 {
		r.Error(actions.Place, "the item has no action", "give one of "+strings.Join(names, ", "))
	}
	for _, action := range actions.Items() {
		known, is := ibguActions[action.Text()]
		if !is {
			fix := yamldoc.Suggest(action.Text(), names, "give one of "+strings.Join(names, ", "))
			r.Error(action.Place, yamldoc.Quote(action.Text())+" is not an action", fix)
			return ""
		}
		letters += known.letter
	}
	return letters
}

func actionNames() []string { return slices.Sorted(maps.Keys(ibguActions)) }

// spell returns an item's actions as a YAML list.
func spell(letters string) string {
	var names []string
	for _, letter := range contract.Listed(strings.Split(letters, "")) {
		all := actionNames()
		names = append(names, all[slices.IndexFunc(all, func(name string) bool { return ibguActions[name].letter == letter })])
	}
	return "[" + strings.Join(names, ", ") + "]"
}

// followers says which items may come after the earlier ones.
func followers(earlier string) string {
	var items []string
	for _, plan := range ibguPlans {
		if item, follows := strings.CutPrefix(plan, earlier); follows && !strings.Contains(item, "/") {
			items = append(items, spell(item))
		}
	}
	if len(items) == 0 {
		return "nothing may follow the item before it, so put it in another " + ibguKind
	}
	return "write " + strings.Join(items, " or ")
}

// readSeed gives the same upgrade whatever the plan is, so that a plan which grows is still known for the same.
func (r *reader) readSeed(ibu ibuSpec, top yamldoc.Field) {
	at := top.Get("spec", "ibuSpec")
	r.request.Upgrade = &contract.UpgradeRequest{To: ibu.Seed.Version}
	if ibu.Seed.Image == "" {
		if !r.request.Plan[0].Action.Follows() {
			r.Require(at.Get("seedImageRef", "image"))
		}
		return
	}
	seed := &contract.UpgradeSeed{Image: ibu.Seed.Image, PullSecret: ibu.Seed.PullSecret.Name}
	// TALM looks for the Secret beside the ImageBasedGroupUpgrade.
	if namespace := top.Get("metadata", "namespace"); namespace.Text() != "" && seed.PullSecret != "" {
		if seed.PullSecret = namespace.Text() + "/" + seed.PullSecret; len(validation.IsDNS1123Label(namespace.Text())) > 0 {
			r.Error(namespace.Place, yamldoc.Quote(namespace.Text())+" is not a namespace", "use lower-case letters, digits and '-'")
		}
	}
	seed.Backups, seed.ExtraManifests = r.configMaps(at.Get("oadpContent")), r.configMaps(at.Get("extraManifests"))
	if seconds := ibu.AutoRollback.Seconds; seconds < 0 {
		r.Error(at.Get("autoRollbackOnFailure", "initMonitorTimeoutSeconds").Place, "must not be negative", "")
	} else if seconds > 0 {
		seed.AgentTimeout = fmt.Sprint(seconds, "s")
	}
	for key, value := range top.Get("metadata", "annotations").Entries() {
		if strings.Contains(key, "lca.openshift.io") {
			if seed.Annotations == nil {
				seed.Annotations = map[string]string{}
			}
			seed.Annotations[key] = value.Text()
		}
	}
	r.request.Upgrade.Seed = seed
}

func (r *reader) configMaps(list yamldoc.Field) (names []string) {
	for _, item := range list.Items() {
		if namespace, name := item.Get("namespace"), item.Get("name"); r.Require(name) && r.Require(namespace) {
			names = append(names, namespace.Text()+"/"+name.Text())
		}
	}
	return names
}

// pace reads the maxConcurrency and the timeout of one of TALM's strategies.
func (r *reader) pace(sites int, minutes *int, at yamldoc.Field) (int, string) {
	const limit = contract.MaxRolloutConcurrency
	if sites > limit {
		r.Warn(at.Get("maxConcurrency").Place, fmt.Sprintf("%d is over the limit, so %d sites will go at once", sites, limit), "")
	}
	if minutes != nil && (*minutes < 1 || *minutes > maxTimeout) {
		r.Error(at.Get("timeout").Place, fmt.Sprintf("must be from 1 to %d minutes", maxTimeout), "")
		minutes = nil
	}
	return min(sites, limit), strconv.Itoa(*cmp.Or(minutes, new(talmTimeout))) + "m"
}
