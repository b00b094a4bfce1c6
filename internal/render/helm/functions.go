package helm

import (
	"net/http"
	"reflect"
	"sync"
	_ "unsafe" // For go:linkname.

	"github.com/Masterminds/sprig/v3"
	"helm.sh/helm/v3/pkg/engine"
	"k8s.io/client-go/rest"

	"github.com/ztpflow/ztpflow/internal/render/gotemplate"
)

// sprigFunctions is the table that Helm's engine copies for each render. Helm 3 takes no functions from its caller, and a search
// of the templates would both miss a call that tpl finds in a value and refuse one in a helper that nothing uses.
//
//go:linkname sprigFunctions github.com/Masterminds/sprig/v3.genericMap
var sprigFunctions map[string]any

// refusal is the error of a call to the function of that name.
type refusal string

func (r refusal) Error() string { return string(r) + " is refused" }

// RoundTrip makes a refusal the only cluster that lookup can ask.
func (r refusal) RoundTrip(*http.Request) (*http.Response, error) { return nil, r }

// pureEngine returns an engine in which each function depends on its arguments alone, or else fails.
var pureEngine = sync.OnceValue(func() engine.Engine {
	pure := gotemplate.Pure()
	for name := range sprigFunctions {
		if sprigFunctions[name] = pure[name]; pure[name] == nil {
			sprigFunctions[name] = func(...any) (any, error) { return nil, refusal(name) }
		}
	}
	if reflect.TypeOf(sprig.TxtFuncMap()["now"]) != reflect.TypeFor[func(...any) (any, error)]() {
		panic("this release of sprig keeps its functions elsewhere")
	}
	e := engine.New(&rest.Config{Host: "hub.invalid", Transport: refusal("lookup")})
	// Otherwise Helm puts a getHostByName of its own, which returns "" in silence, in the place of the refusal.
	e.EnableDNS = true
	return e
})
