package server

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/pflag"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/usage"
	"github.com/ztpflow/ztpflow/internal/yamldoc"
)

const (
	reposKey       = "repos"
	hubsKey        = "hubs"
	maxConfigBytes = 1 << 20
)

// origins says, of each flag that was not typed, which variable or which line of a file set it.
type origins map[string]string

func variableOf(flag string) string {
	return "ZTPFLOW_" + strings.ToUpper(strings.ReplaceAll(flag, "-", "_"))
}

// readEnvironment sets the flags that were not typed. An empty variable counts as unset, and
// commas part the values of a flag that can be repeated.
func (o origins) readEnvironment(set *pflag.FlagSet) (err error) {
	set.VisitAll(func(f *pflag.Flag) {
		variable := variableOf(f.Name)
		values := []string{strings.TrimSpace(os.Getenv(variable))}
		if f.Changed || values[0] == "" || err != nil {
			return
		}
		if repeatable(f) {
			values = strings.FieldsFunc(values[0], func(r rune) bool { return r == ',' || r == '\n' })
		}
		o[f.Name] = variable
		for _, value := range values {
			if fix := assign(f, set, strings.TrimSpace(value)); fix != "" {
				err = usage.Errorf("%s: %s is not valid; %s", variable, yamldoc.Quote(value), fix)
			}
		}
	})
	return err
}

// readConfig sets the flags that are still unset, and returns the entries of its lists by key.
func (o origins) readConfig(set *pflag.FlagSet, path string) (map[string][]yamldoc.Field, error) {
	if path == "" {
		return nil, nil
	}
	data, err := yamldoc.ReadText(path)
	if len(data) > maxConfigBytes {
		err = fmt.Errorf("%s is larger than 1 MiB", path)
	}
	if err != nil {
		return nil, o.explain(badFile("--config", "%w; check the path", err))
	}
	docs, problems := yamldoc.Parse(path, data)
	if len(problems) > 0 {
		return nil, configError(problems)
	}
	if len(docs) == 0 {
		return nil, nil
	}
	var report yamldoc.Report
	if len(docs) > 1 {
		report.Error(docs[1].Top().Place, "a second document begins here", "put all settings in one")
	}
	top := docs[0].Top()
	o.readKeys(set, top.Without(reposKey).Without(hubsKey), &report, reposKey, hubsKey)
	lists := map[string][]yamldoc.Field{}
	for _, list := range [][2]string{{reposKey, "repositories"}, {hubsKey, "hubs"}} {
		key, what := list[0], list[1]
		if lists[key] = top.Get(key).Items(); top.Without(key).Len() < top.Len() && len(lists[key]) == 0 {
			report.Error(top.Get(key).Place, "this is not a list of "+what, `begin each with "- name:", or remove the key`)
		}
	}
	if report.Failed() {
		return nil, configError(report.Problems())
	}
	return lists, nil
}

// readKeys sets a flag from each key of a map. Others are further keys to suggest.
func (o origins) readKeys(set *pflag.FlagSet, settings yamldoc.Field, report *yamldoc.Report, others ...string) {
	if !settings.IsMap() {
		report.Error(settings.Place, "this is not a map", `write it as "key: value" lines`)
	}
	for key, field := range settings.Entries() {
		switch f := set.Lookup(key); {
		case f == nil || key == "config" || key == "help":
			known := others
			set.VisitAll(func(f *pflag.Flag) {
				if f.Name != key {
					known = append(known, f.Name)
				}
			})
			report.Error(field.Place, "unknown key", yamldoc.Suggest(key, known, "the keys are the names of the flags"))
		case !field.Given():
			// Taken for absent, it could leave a safeguard off.
			report.Error(field.Place, "the value is empty", "give one, or remove the key")
		case !f.Changed:
			o[key] = fmt.Sprintf("%s:%d", field.File, field.Line)
			readKey(f, set, field, report)
		}
	}
}

func readKey(f *pflag.Flag, set *pflag.FlagSet, field yamldoc.Field, report *yamldoc.Report) {
	values := []yamldoc.Field{field}
	if field.IsList() && repeatable(f) {
		values = field.Items()
	}
	for _, value := range values {
		if value.IsList() || value.IsMap() {
			report.Error(value.Place, "this is a list or a map", "write one value here")
		} else if fix := assign(f, set, value.Text()); fix != "" {
			report.Error(value.Place, yamldoc.Quote(value.Text())+" is not valid", fix)
		}
	}
}

func repeatable(f *pflag.Flag) bool {
	_, ok := f.Value.(pflag.SliceValue)
	return ok
}

// yamlBools are the words that YAML 1.1 adds to true and false.
var yamlBools = map[string]string{"yes": "true", "on": "true", "no": "false", "off": "false"}

// assign sets a flag. If the value does not fit, it says what would.
func assign(f *pflag.Flag, set *pflag.FlagSet, value string) (fix string) {
	kind := f.Value.Type()
	if word, ok := yamlBools[strings.ToLower(value)]; ok && kind == "bool" {
		value = word
	}
	switch err := set.Set(f.Name, value); {
	case err == nil:
		return ""
	case kind == "bool":
		return "give true or false"
	case kind == "int" || kind == "uint16":
		return "give a whole number"
	case kind == "duration":
		return "give a time such as 90s or 2h"
	default:
		return cmp.Or(errors.Unwrap(err), err).Error()
	}
}

// flagError is about one flag, whose name begins its text.
type flagError struct {
	flag string
	error
}

func (e flagError) Unwrap() error { return e.error }

// badValue is wrong usage of a flag such as "--listen".
func badValue(flag, format string, args ...any) error {
	return flagError{flag, usage.Errorf("%s %w", flag, fmt.Errorf(format, args...))}
}

// badFile is for a flag whose file cannot be used.
func badFile(flag, format string, args ...any) error {
	return flagError{flag, fmt.Errorf("%s: %w", flag, fmt.Errorf(format, args...))}
}

// explain begins an error about a flag with the place where that was set.
func (o origins) explain(err error) error {
	about, _ := errors.AsType[flagError](err)
	if origin := o[strings.TrimPrefix(about.flag, "--")]; origin != "" {
		return fmt.Errorf("%s: %w", origin, err)
	}
	return err
}

func configError(problems []contract.Problem) error {
	var lines []string
	for _, problem := range problems {
		lines = append(lines, problem.String())
	}
	return usage.Errorf("%s", strings.Join(lines, "\n"))
}
