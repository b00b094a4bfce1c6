package wire

import (
	"bytes"
	"encoding/json"
	"flag"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

var update = flag.Bool("update", false, "add new types and fields to the golden files")

// stored has a value of each type that is stored.
var stored = []any{
	ApplyRequest{}, Acceptance{}, Applied{}, Adopted{},
	NotifierState{}, TroubleMarks{}, TroubleComparison{}, Notification{}, NewsGroup{}, NewsItem{}, ReporterState{}, CommitStatus{},
	Board{},
	WorkerReport{},
	HubQuestion{},
	Stop{}, RolloutCheckpoint{}, UpgradeCheckpoint{}, UpgradeCheckpointing{},
	Install{}, InstallWait{},
	Owner{}, Ledger{}, Reached{}, Claims{}, Rendering{}, Dispute{}, Claim{}, Enrolment{}, TombstoneRequest{}, HistoryRequest{},
	MoveWait{}, MoveProgress{}, Departure{}, Heard{}, Whereabouts{},
	Machine{}, MachineHolder{},
	FreezeOrder{},
	Bookmark{}, Running{},
	PolicyRef{}, Waves{}, PolicyWait{}, PolicyStep{}, Enforcement{}, ConfiguredSite{},
	RepoState{},
	Trial{}, Judged{},
	ReportRequest{}, ReportPage{}, SitePolicies{}, UnitEvents{},
	Origin{}, Steering{}, Steer{}, FileNews{}, FileRecord{}, FileStatus{}, FileState{},
	RosterRef{}, RosterOrder{}, Picking{}, Question{}, Lane{}, Answer{}, Start{}, Orders{}, Order{}, Marking{}, Inspection{},
	Results{}, Drawn{}, PinCheck{}, PinChange{}, HubsAway{}, HubWatch{}, HubNews{},
	RolloutState{}, RolloutCheckpoints{}, ActiveSite{},
	SiteState{}, Site{}, Milestones{}, Operation{}, PendingReport{}, Inheritance{}, Signal{}, Predecessor{},
	Fetched{}, Dispatch{}, Dispatched{},
	TeardownState{}, TeardownWait{}, TeardownStep{}, Node{}, NodeRemoval{}, NodeWait{}, Forcing{},
	Verdict{}, Grant{}, Request{},
	UnitState{}, Desired{}, Observed{}, DriftCount{}, Reverted{}, Shown{}, PendingHistory{},
	UpgradeChange{}, UpgradeSuspects{}, Query{}, Fingerprint{}, Reading{}, ClosedGate{}, SubscriptionVerdict{}, Clock{},
	UpgradeState{}, Lifecycle{}, ImageState{}, Soak{},
	PreCachePlan{}, PreCacheRef{}, PreCacheReading{},
	Watch{}, Need{}, Footprint{}, Hazards{}, Sighting{}, Propagation{}, Look{}, Deadlines{},
}

// neverStored are the structs that only a method returns.
var neverStored = []string{"Tally"}

// fill gives every field a value that is not zero, so that each shows in JSON. A text names its key.
func fill(v reflect.Value, name string, within []reflect.Type) {
	if slices.Contains(within, v.Type()) {
		return // The type holds itself.
	}
	within = append(within, v.Type())
	switch v.Interface().(type) {
	case time.Time:
		v.Set(reflect.ValueOf(time.Date(2030, 1, 2, 3, 4, 5, 0, time.UTC)))
		return
	case json.RawMessage:
		v.SetBytes([]byte(`"raw"`))
		return
	}
	switch v.Kind() {
	case reflect.Struct:
		for i := range v.NumField() {
			if field := v.Type().Field(i); field.IsExported() {
				key, _, _ := strings.Cut(field.Tag.Get("json"), ",")
				fill(v.Field(i), key, within)
			}
		}
	case reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		fill(v.Elem(), name, within)
	case reflect.Slice:
		v.Set(reflect.MakeSlice(v.Type(), 1, 1))
		fill(v.Index(0), name, within)
	case reflect.Map:
		key, value := reflect.New(v.Type().Key()).Elem(), reflect.New(v.Type().Elem()).Elem()
		fill(key, "key", within)
		fill(value, name, within)
		v.Set(reflect.MakeMap(v.Type()))
		v.SetMapIndex(key, value)
	case reflect.String:
		v.SetString("a " + name)
	case reflect.Bool:
		v.SetBool(true)
	default:
		// The fraction is lost on a whole number, so a change between the two shows.
		v.Set(reflect.ValueOf(7.5).Convert(v.Type()))
	}
}

func filled(of any) any {
	value := reflect.New(reflect.TypeOf(of))
	fill(value.Elem(), "", nil)
	return value.Interface()
}

// leaves lists each value in JSON with its path.
func leaves(t *testing.T, text []byte) (lines []string) {
	var walk func(path string, value any)
	walk = func(path string, value any) {
		switch v := value.(type) {
		case map[string]any:
			for key, inner := range v {
				walk(path+"."+key, inner)
			}
		case []any:
			for _, inner := range v {
				walk(path+"[]", inner)
			}
		default:
			lines = append(lines, fmt.Sprintf("%s = %#v", path, v))
		}
	}
	var document any
	require.NoError(t, json.Unmarshal(text, &document))
	walk("", document)
	return lines
}

func goldenFile(name string) string { return filepath.Join("testdata", name+".json") }

func TestNoStoredFieldIsRenamedRetypedOrRemoved(t *testing.T) {
	for _, value := range stored {
		name := reflect.TypeOf(value).Name()
		t.Run(name, func(t *testing.T) {
			now, err := json.MarshalIndent(filled(value), "", "  ")
			require.NoError(t, err)
			golden, err := os.ReadFile(goldenFile(name))
			if err == nil {
				written := leaves(t, now)
				lost := slices.DeleteFunc(leaves(t, golden), func(leaf string) bool { return slices.Contains(written, leaf) })
				require.Empty(t, lost, "earlier releases have stored these, so they must stay as they are")
				require.NoError(t, json.Unmarshal(golden, reflect.New(reflect.TypeOf(value)).Interface()))
			}
			if *update {
				require.NoError(t, os.WriteFile(goldenFile(name), append(now, '\n'), 0o644))
				return
			}
			require.Equal(t, string(bytes.TrimSpace(golden)), string(now), "record additions with: go test ./internal/wire -update")
		})
	}
}

func TestEveryStructHasAGoldenFileAndEveryGoldenFileAType(t *testing.T) {
	var listed []string
	for _, value := range stored {
		listed = append(listed, reflect.TypeOf(value).Name())
	}
	sources, err := filepath.Glob("*.go")
	require.NoError(t, err)
	for _, source := range slices.DeleteFunc(sources, func(name string) bool { return strings.HasSuffix(name, "_test.go") }) {
		file, err := parser.ParseFile(token.NewFileSet(), source, nil, parser.SkipObjectResolution)
		require.NoError(t, err)
		for node := range ast.Preorder(file) {
			spec, isType := node.(*ast.TypeSpec)
			if !isType || slices.Contains(neverStored, spec.Name.Name) {
				continue
			}
			if _, isStruct := spec.Type.(*ast.StructType); isStruct {
				require.True(t, slices.Contains(listed, spec.Name.Name), "add %s to stored, and run with -update", spec.Name.Name)
			}
		}
	}
	goldens, err := filepath.Glob(goldenFile("*"))
	require.NoError(t, err)
	for _, golden := range goldens {
		name := strings.TrimSuffix(filepath.Base(golden), ".json")
		require.True(t, slices.Contains(listed, name), "%s has no type; if that was renamed, rename the file", golden)
	}
}
