package server

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/usage"
	"github.com/ztpflow/ztpflow/internal/yamldoc"
	"github.com/ztpflow/ztpflow/worker"
)

// hubSettings are those of one hub.
type hubSettings struct {
	// name is empty for the one hub of the flags.
	name, kubeconfig, preCacheImage string
	proxy                           worker.ClusterProxy
	talm, operator                  *string
	maxInstalls                     uint16
	// path is what its entry says, and reads what it comes to, by repository.
	path  []string
	reads map[string][]string
}

// addHubFlags adds the settings of one hub. Each is also a key of an entry of hubs.
func addHubFlags(f *pflag.FlagSet, h *hubSettings) {
	f.StringVar(&h.kubeconfig, "kubeconfig", "", "the hub's kubeconfig `FILE` (default $KUBECONFIG, ~/.kube/config, or the pod's own)")
	f.StringVar(&h.proxy.URL, "cluster-proxy", "",
		"reach the clusters through ACM's cluster-proxy at this `URL`, with no admin kubeconfig")
	f.StringVar(&h.proxy.CAFile, "cluster-proxy-ca-file", "", "`FILE` with the authority of its certificate (default the system's)")
	h.talm = usage.ChoiceFlag(f, "talm", "", string(worker.TALMAuto), "whether TALM configures new sites",
		string(worker.TALMAuto), string(worker.TALMOn), string(worker.TALMOff))
	f.StringVar(&h.preCacheImage, "pre-cache-image", "", "`IMAGE` of a pre-cache's job (default that of the hub's TALM)")
	h.operator, h.reads = OperatorFlag(f), map[string][]string{}
	f.Uint16Var(&h.maxInstalls, "max-concurrent-installs", 500, "how many sites may install at once; the rest queue, and 0 is no limit")
}

// chooseHubs takes the configuration file's list, or else the one hub of the flags.
func (s *Settings) chooseHubs(from origins, listed []yamldoc.Field, listsRepos bool) error {
	if len(listed) == 0 {
		if s.hubs = []hubSettings{s.hub}; len(s.only) > 0 {
			return from.explain(badValue("--hub", "names an entry of `hubs` in --config, and there is no such list"))
		}
		return from.explain(s.checkHub(s.hub))
	}
	for _, flag := range []string{"kubeconfig", "cluster-proxy", "cluster-proxy-ca-file"} {
		if s.set.Changed(flag) && (flag != "kubeconfig" || !s.access.hubTokens) {
			return from.explain(badValue("--"+flag, "cannot go with the hubs of %s; put it in the entry that it is for", s.config))
		}
	}
	for _, entry := range listed {
		hub, err := s.readHub(maps.Clone(from), entry, listsRepos)
		if err != nil {
			return err
		}
		s.hubs = append(s.hubs, hub)
	}
	for _, name := range s.only {
		if names := s.hubNames(); !slices.Contains(names, name) {
			return from.explain(badValue("--hub", "%s is not in %s; give one of %s",
				yamldoc.Quote(name), s.config, strings.Join(names, ", ")))
		}
	}
	return nil
}

// readHub reads an entry of hubs. What the entry leaves out is taken from the flags, but for the way to the hub.
func (s *Settings) readHub(from origins, entry yamldoc.Field, listsRepos bool) (hub hubSettings, err error) {
	var report yamldoc.Report
	set := pflag.NewFlagSet("", pflag.ContinueOnError)
	set.StringVar(&hub.name, "name", "", "")
	set.StringArrayVar(&hub.path, "path", s.repo.Paths, "")
	addHubFlags(set, &hub)
	*hub.talm, *hub.operator, hub.preCacheImage, hub.maxInstalls = *s.hub.talm, *s.hub.operator, s.hub.preCacheImage, s.hub.maxInstalls
	from.readKeys(set, entry, &report)
	switch name := entry.Get("name"); {
	case report.Failed() || !report.Require(name):
	case !namePattern.MatchString(hub.name):
		report.Error(name.Place, yamldoc.Quote(hub.name)+" is not a name", nameRule)
	case slices.Contains(s.hubNames(), hub.name):
		report.Error(name.Place, yamldoc.Quote(hub.name)+" is used twice", "give each hub a name of its own")
	case listsRepos && set.Changed("path"):
		report.Error(entry.Get("path").Place, "this cannot go with repos", "give each entry of repos its `hub` and its `path`")
	}
	if report.Failed() {
		return hub, configError(report.Problems())
	}
	return hub, from.explain(s.checkHub(hub))
}

func (s *Settings) checkHub(h hubSettings) error {
	if problems := (contract.UpgradePreCache{JobImage: h.preCacheImage}).Problems(); len(problems) > 0 {
		return badValue("--pre-cache-image", "%s", problems[0].Cause)
	}
	if h.proxy.URL == "" && h.proxy.CAFile != "" {
		return badValue("--cluster-proxy-ca-file", "has no use without --cluster-proxy; give that too")
	}
	if h.proxy.URL == "" || !s.serves(h) {
		return nil
	}
	if err := h.proxy.CheckURL(); err != nil {
		return badValue("--cluster-proxy", "cannot be used; %v", err)
	}
	if _, err := h.proxy.Authorities(); err != nil {
		return badFile("--cluster-proxy-ca-file", "%w; give a file of PEM certificates", err)
	}
	return nil
}

// serves reports whether this process needs a hub's credentials.
func (s *Settings) serves(h hubSettings) bool { return s.parts.Worker && s.chooses(h) }

func (s *Settings) chooses(h hubSettings) bool {
	return len(s.only) == 0 || slices.Contains(s.only, h.name)
}

func (s *Settings) namesHubs() bool { return s.hubs[0].name != "" }

func (s *Settings) hubNames() (names []string) {
	for _, hub := range s.hubs {
		names = append(names, hub.name)
	}
	return names
}

// tokensKubeconfig leads to the hub that checks callers' tokens.
func (s *Settings) tokensKubeconfig() string { return cmp.Or(s.hub.kubeconfig, s.hubs[0].kubeconfig) }

// Layout is what a configuration file says of a checkout.
type Layout struct {
	Repo, ReferenceDir string
	MaxEnforced        int
	// Hubs are those that read the repository. One with no name is the only hub.
	Hubs []HubLayout
}

// HubLayout is what it says of one hub.
type HubLayout struct {
	Name, Kubeconfig, SiteConfigOperator string
	Paths                                []string
}

// ReadLayout reads a server's configuration file for a command that works on a checkout of the named repository.
// The name may be empty if the file has only one.
func ReadLayout(config, repo string) (Layout, error) {
	s := AddFlags(pflag.NewFlagSet("", pflag.ContinueOnError), Parts{})
	s.config = config
	if err := s.readLists(origins{}); err != nil {
		return Layout{}, err
	}
	names := s.repoNames()
	if repo == "" && len(names) == 1 {
		repo = names[0]
	}
	if !slices.Contains(names, repo) {
		return Layout{}, usage.Errorf("say with --name which repository of %s this is: %s", config, strings.Join(names, ", "))
	}
	layout := Layout{Repo: repo, ReferenceDir: s.worker.ReferenceDir, MaxEnforced: int(*s.maxEnforced)}
	for _, hub := range s.hubs {
		if paths, reads := hub.reads[repo]; reads {
			layout.Hubs = append(layout.Hubs, HubLayout{hub.name, hub.kubeconfig, *hub.operator, paths})
		}
	}
	return layout, nil
}
