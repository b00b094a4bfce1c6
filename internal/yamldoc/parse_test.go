package yamldoc_test

import (
	"encoding/json"
	"fmt"
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"

	"github.com/ztpflow/ztpflow/internal/render"
	"github.com/ztpflow/ztpflow/internal/render/rendertest"
	"github.com/ztpflow/ztpflow/internal/yamldoc"
)

func parseOne(t testing.TB, text string) yamldoc.Document {
	t.Helper()
	docs, problems := yamldoc.Parse("f.yaml", []byte(text))
	require.Empty(t, problems)
	require.Len(t, docs, 1)
	return docs[0]
}

func refusal(t testing.TB, text string) string {
	t.Helper()
	_, problems := yamldoc.Parse("f.yaml", []byte(text))
	require.NotEmpty(t, problems)
	return fmt.Sprint(problems)
}

func TestEveryWayOfSavingReadsAlike(t *testing.T) {
	const clean = "kind: Note\nmetadata:\n  name: tromsø\ntext: |\n  één\n  two\n"
	encoded := func(e encoding.Encoding) string {
		text, err := e.NewEncoder().String(strings.ReplaceAll(clean, "\n", "\r\n"))
		require.NoError(t, err)
		return text
	}
	for name, text := range map[string]string{
		"BOM":                 "\uFEFF" + clean,
		"CRLF":                strings.ReplaceAll(clean, "\n", "\r\n"),
		"CR":                  strings.ReplaceAll(clean, "\n", "\r"),
		"UTF-16LE":            encoded(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM)),
		"UTF-16BE":            encoded(unicode.UTF16(unicode.BigEndian, unicode.UseBOM)),
		"BOM and CRLF":        "\uFEFF" + strings.ReplaceAll(clean, "\n", "\r\n"),
		"U+FFFD in a comment": "# \uFFFD\n" + clean,
		"empty documents":     "---\n# nothing\n---\n" + clean + "---\n~\n---\n",
		"joined files":        "---\n\uFEFF" + clean,
	} {
		t.Run(name, func(t *testing.T) {
			doc := parseOne(t, text)
			require.Equal(t, render.Map{"kind": "Note", "metadata": render.Map{"name": "tromsø"}, "text": "één\ntwo\n"}, doc.Map())
			require.Equal(t, yamldoc.Digest(parseOne(t, clean).Top()), yamldoc.Digest(doc.Top()))
		})
	}
}

func TestOtherEncodingsAreRefusedWithTheFix(t *testing.T) {
	for name, text := range map[string]string{
		"Latin-1":             "a: caf\xe9\n",
		"Latin-1 after a BOM": "\uFEFFa: caf\xe9\n",
		"UTF-16 with no BOM":  "a\x00:\x00 \x001\x00",
		"damaged UTF-16":      "\xff\xfea\x00:\x00 \x00\x00\xd8b\x00",
		"UTF-16 cut short":    "\xff\xfea\x00:\x00 \x001",
		"UTF-32":              "\xff\xfe\x00\x00a\x00\x00\x00",
	} {
		require.Regexp(t, `f.yaml:1: the file is not UTF-8 text.*; save it as UTF-8`, refusal(t, text), name)
	}
}

func TestScalarsTakeJSONsTypes(t *testing.T) {
	for text, want := range map[string]any{
		"true": true, "False": false, "yes": "yes", "off": "off", "12:30": "12:30", "~": nil,
		"0644": int64(420), "0x1F": int64(31), "1_000": int64(1000), "1.0": int64(1), "1.5": 1.5,
		"2024-01-01": "2024-01-01", ".inf": ".inf", "'7'": "7", "!!str 7": "7", "!!binary aGk=": "hi",
	} {
		require.Equal(t, want, parseOne(t, "v: "+text).Top().Get("v").Value(), text)
	}
}

func TestAnchorsAndMergesAreExpanded(t *testing.T) {
	doc := parseOne(t, `
a: &x {p: 1, q: 1}
b: &y {q: 2, r: 2}
c: {<<: [*x, *y], p: 3}
d: &x [again]
e: *x
f: {"<<": text}
`)
	rendertest.Equal(t, `{a: {p: 1, q: 1}, b: {q: 2, r: 2}, c: {p: 3, q: 1, r: 2}, d: [again], e: [again]}`, doc.Top().Without("f").Value())
	require.Equal(t, render.Map{"<<": "text"}, doc.Top().Get("f").Value())
}

func TestFaultsAreNamedWithTheirLines(t *testing.T) {
	for text, want := range map[string]string{
		"a:\n  - b: 1\n    b: 2\n":                    "f.yaml:3: a[0].b: the key is repeated: it is also on line 2",
		"a:\n  b: 1\n  c: 2\n  d: 3\n e: 4\nf: 5\n":   "f.yaml:5: not valid YAML",
		"a:\n\tb: 1\n":                                "f.yaml:2: not valid YAML: the line is indented with a tab",
		"a: 1\nb: \"open\nc: 2\n":                     "f.yaml:2: not valid YAML",
		"a: 1\nb: *nowhere\n":                         "f.yaml:2: not valid YAML: an alias names no earlier anchor",
		"a: 1\n<<<<<<< HEAD\nb: 1\n=======\nb: 2\n":   "f.yaml:2: the file holds the markers of a merge conflict",
		"a: 1\nb: caf\xe9\n":                          "f.yaml:2: the file is not UTF-8",
		"a: 1\n---\n- b\n":                            "f.yaml:3: the document is a list",
		"a: {{ name }}\n":                             "f.yaml:1: a: a key is a map; quote a value that starts with {{",
		"a: &a [*a]\n":                                "f.yaml:1: an alias is inside the anchor",
		"a: {<<: 3}\n":                                "f.yaml:1: a: << merges a number",
		"```yaml\na: 1\n```\n":                        "f.yaml:1: not valid YAML: the line is a Markdown code fence",
		"a:\u00a01\nb: 2\n":                           "no-break space",
		"a: !Ref b\n":                                 "f.yaml:1: a: the value has a YAML tag",
		"a: &a {b: 1, b: 2}\n---\nc: *a\n---\n- d\n ": "the key is repeated",
	} {
		require.Contains(t, refusal(t, text), want)
	}
}

func TestSoundDocumentsSurviveABrokenOne(t *testing.T) {
	docs, problems := yamldoc.Parse("f.yaml", []byte("kind: A\n---\nkind: B\nkind: B\n---\nkind: C\n"))
	require.Len(t, problems, 1)
	require.Len(t, docs, 2)
	require.Equal(t, []any{"A", 1, "C", 6}, []any{docs[0].Kind, docs[0].Line, docs[1].Kind, docs[1].Line})
}

func TestNoProblemQuotesASecret(t *testing.T) {
	for _, value := range []string{
		"*hunter2", "!hunter2", "!!int hunter2", "!!binary hunter2!", "{hunter2, hunter2}", "{{hunter2}}", `"hunter2\q"`,
		"hunter2: x", "@hunter2", "%hunter2", "[hunter2", "&hunter2 [*hunter2]", "|hunter2", "hunter2\x01",
	} {
		text := "apiVersion: v1\nkind: Secret\nstringData:\n  password: " + value + "\n"
		require.NotContains(t, refusal(t, text), "hunter", value)
	}
}

func beyondTheLimits() map[string]string {
	laughs, merges := "a0: &a0 [x, x]\n", "a0: &a0 {k: v}\n"
	for i := 1; i < 40; i++ {
		laughs += fmt.Sprintf("a%d: &a%d [*a%d, *a%d]\n", i, i, i-1, i-1)
		merges += fmt.Sprintf("a%d: &a%d {<<: [*a%d, *a%d]}\n", i, i, i-1, i-1)
	}
	chain := "a0: &a0 x\n"
	for i := 1; i <= yamldoc.MaxDepth; i++ {
		chain += fmt.Sprintf("a%d: &a%d [*a%d]\n", i, i, i-1)
	}
	return map[string]string{
		"size":            "a: " + strings.Repeat("x", yamldoc.MaxFileSize),
		"documents":       strings.Repeat("---\na: 1\n", yamldoc.MaxDocuments+1),
		"empty documents": strings.Repeat("---\n", 200_000),
		"nesting":         "a: " + strings.Repeat("[", yamldoc.MaxDepth) + strings.Repeat("]", yamldoc.MaxDepth),
		"vast nesting":    "a: " + strings.Repeat("[", 500_000),
		"block nesting":   "a:\n" + strings.Repeat("- ", 500_000),
		"alias nesting":   chain,
		"values":          "a: [" + strings.Repeat("x,", 3_000_000) + "]",
		"aliases":         laughs,
		"merges":          merges,
		"aliased text":    "a: &a " + strings.Repeat("x", 1<<20) + "\nb: [" + strings.Repeat("*a,", 100) + "]",
	}
}

func TestLimitsAreRefusedInLittleMemory(t *testing.T) {
	for name, text := range beyondTheLimits() {
		t.Run(name, func(t *testing.T) {
			var before, after runtime.MemStats
			runtime.ReadMemStats(&before)
			require.Contains(t, refusal(t, text), "limit")
			runtime.ReadMemStats(&after)
			require.Less(t, after.TotalAlloc-before.TotalAlloc, uint64(128<<20))
		})
	}
}

func BenchmarkRefusal(b *testing.B) {
	for name, text := range beyondTheLimits() {
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				refusal(b, text)
			}
		})
	}
}

func TestTheLimitsThemselvesAreAccepted(t *testing.T) {
	parseOne(t, "a: "+strings.Repeat("[", yamldoc.MaxDepth-1)+strings.Repeat("]", yamldoc.MaxDepth-1))
	docs, problems := yamldoc.Parse("f.yaml", []byte(strings.Repeat("---\na: 1\n", yamldoc.MaxDocuments)))
	require.Empty(t, problems)
	require.Len(t, docs, yamldoc.MaxDocuments)
}

func TestAFloodOfProblemsIsCut(t *testing.T) {
	_, problems := yamldoc.Parse("f.yaml", []byte(strings.Repeat("a: 1\n", 5000)))
	require.Len(t, problems, 201)
	require.Contains(t, problems[200].Cause, "only the first 200 errors")
}

func TestAManifestKeepsTextWhereKubernetesWantsIt(t *testing.T) {
	manifest := parseOne(t, `
apiVersion: v1
kind: ConfigMap
metadata: {name: 0042, labels: {common: true, release: 4.10, bare: }, annotations: {wave: 1}}
data: {vlan: 010}
spec:
  replicas: 2
  values: [1]
  selector: {matchLabels: {release: 4.10}, matchExpressions: [{key: common, values: [true]}]}
`).Manifest()
	rendertest.Equal(t, `
apiVersion: v1
kind: ConfigMap
metadata: {name: "0042", labels: {common: "true", release: "4.10", bare: ""}, annotations: {wave: "1"}}
data: {vlan: "010"}
spec:
  replicas: 2
  values: [1]
  selector: {matchLabels: {release: "4.10"}, matchExpressions: [{key: common, values: ["true"]}]}
`, manifest)
}

func TestDigestFollowsDataAlone(t *testing.T) {
	digest := func(text string) string { return yamldoc.Digest(parseOne(t, text).Top()) }
	require.Equal(t, digest("a: [x, x]\nb: {c: d}"), digest("# note\nb:\n  c: 'd'\na:\n- &n x\n- *n\n"))
	seen := map[string]string{}
	for _, text := range []string{"a: 4.1", "a: 4.10", "a: '4.1'", "a: [x, y]", "a: [y, x]", "a: [xy]", "a: [[x], y]", "a: []", "a: {}", "a:", "a: ''", "b: ''"} {
		require.NotContains(t, seen, digest(text), text)
		seen[digest(text)] = text
	}
}

func FuzzParse(f *testing.F) {
	f.Add([]byte("apiVersion: v1\nkind: Secret\nmetadata: {name: a, labels: &l {b: true}}\ndata: {<<: *l, c: !!binary aGk=}\n---\n- 1\n"))
	f.Add([]byte("\xff\xfea\x00:\x00 \x001\x00"))
	f.Add([]byte("? [a]\n: |+\n  b\nmatchExpressions: [{values: [1, ~, {a: 0x1p3}]}]\n"))
	f.Fuzz(func(t *testing.T, data []byte) {
		docs, problems := yamldoc.Parse("f.yaml", data)
		for _, p := range problems {
			require.NotEmpty(t, p.Cause)
		}
		for _, doc := range docs {
			_, _ = render.ObjectOf(doc)
			require.Len(t, yamldoc.Digest(doc.Top()), 64)
			_, err := json.Marshal(render.Copy(doc.Manifest()))
			require.NoError(t, err)
		}
	})
}
