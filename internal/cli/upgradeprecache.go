package cli

import (
	"reflect"

	"github.com/spf13/pflag"

	"github.com/ztpflow/ztpflow/contract"
)

// preCacheFlags spell a pre-cache on the command line. Each of them asks for one.
type preCacheFlags struct {
	asked bool
	plain contract.UpgradePreCache
}

func (f *preCacheFlags) add(flags *pflag.FlagSet) {
	p := &f.plain
	flags.BoolVar(&f.asked, "pre-cache", false, "have a single-node site pull the release first; the other --pre-cache flags imply it")
	flags.StringSliceVar(&p.Operators, "pre-cache-operator", nil, "also pull this OLM operator: `PACKAGE:CHANNEL`; repeatable")
	flags.StringSliceVar(&p.Catalogs, "pre-cache-catalog", nil, "the `IMAGE` of a catalog that has those operators; repeatable")
	flags.StringSliceVar(&p.Policies, "pre-cache-policy", nil, "take the catalogs and operators from this `POLICY` on the hub; repeatable")
	flags.StringSliceVar(&p.Images, "pre-cache-extra", nil, "also pull this `IMAGE`; repeatable")
	flags.StringArrayVar(&p.Exclude, "pre-cache-exclude", nil, "leave out the release's images that match this `PATTERN`; repeatable")
	flags.StringVar(&p.Space, "pre-cache-space", "", "the `SIZE` that must be free on the node (default 35GiB)")
	flags.StringVar(&p.JobImage, "pre-cache-image", "", "the `IMAGE` of the job (default the server's, or that of the hub's TALM)")
}

func (f *preCacheFlags) request() *contract.UpgradePreCache {
	if !f.asked && reflect.ValueOf(f.plain).IsZero() {
		return nil
	}
	return &f.plain
}
