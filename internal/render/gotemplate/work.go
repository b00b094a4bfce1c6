package gotemplate

import (
	"fmt"
	"math"
	"reflect"
	"regexp"
	"strconv"
	"strings"

	"github.com/ztpflow/ztpflow/internal/yamldoc"
)

var (
	errSteps  = fmt.Errorf("the template runs for more than the limit of %d steps", MaxSteps)
	errWork   = fmt.Errorf("the template handles more than the limit of %d MiB", MaxWork>>20)
	errOutput = fmt.Errorf("the template writes more than the limit of %d MiB", MaxOutput>>20)
	errDepth  = fmt.Errorf("the template builds a value that holds itself, or is nested deeper than the limit of %d levels",
		yamldoc.MaxDepth)
)

// valueBytes is the charge for a value beside its text. It stands for time as much as memory.
const valueBytes = 64

// Work is what the runs for one cluster or one node have used so far. The zero value is ready.
type Work struct {
	steps, bytes int
}

// Spent returns the work so far, in bytes.
func (w *Work) Spent() int { return w.bytes + w.steps*valueBytes }

func (w *Work) step(steps int) (string, error) {
	if w.steps += steps; w.steps > MaxSteps {
		return "", errSteps
	}
	return "", nil
}

func (w *Work) print(value any) (any, error) { return value, w.measure(reflect.ValueOf(value), 0) }

func (w *Work) spend(bytes float64) error {
	if w.bytes += int(min(max(bytes, 0), MaxWork+1)); w.bytes > MaxWork {
		return errWork
	}
	return nil
}

// measure charges for a value as it would be printed: a part that it holds twice counts twice.
func (w *Work) measure(v reflect.Value, depth int) error {
	if depth > 3*yamldoc.MaxDepth {
		return errDepth
	}
	err := w.spend(valueBytes)
	switch v.Kind() {
	case reflect.String:
		err = w.spend(float64(v.Len()))
	case reflect.Pointer, reflect.Interface:
		err = w.measure(v.Elem(), depth+1)
	case reflect.Slice:
		for i := 0; err == nil && i < v.Len(); i++ {
			err = w.measure(v.Index(i), depth+1)
		}
	case reflect.Struct:
		for i := 0; err == nil && i < v.NumField(); i++ {
			err = w.measure(v.Field(i), depth+1)
		}
	case reflect.Map:
		for entry := v.MapRange(); err == nil && entry.Next(); {
			if err = w.measure(entry.Key(), depth+1); err == nil {
				err = w.measure(entry.Value(), depth+1)
			}
		}
	default:
	}
	return err
}

// metered returns a function of the same type that charges for its arguments and its result.
// It panics at a limit, which the template library turns into the call's error.
func (w *Work) metered(name string, function any) any {
	f := reflect.ValueOf(function)
	call := f.Call
	if f.Type().IsVariadic() {
		call = f.CallSlice
	}
	must := func(err error) {
		if err != nil {
			panic(err)
		}
	}
	return reflect.MakeFunc(f.Type(), func(args []reflect.Value) []reflect.Value {
		before := w.bytes
		for _, arg := range args {
			must(w.measure(arg, 0))
		}
		must(w.spend(estimateCost(name, args, float64(w.bytes-before))))
		results := call(args)
		must(w.measure(results[0], 0))
		return results
	}).Interface()
}

// estimateCost bounds the cost of the calls that could exhaust memory or time before they return.
// given is the charge for their arguments.
func estimateCost(name string, args []reflect.Value, given float64) float64 {
	number := func(i int) float64 { return float64(args[i].Int()) }
	length := func(i int) float64 { return float64(args[i].Len()) }
	switch name {
	case "repeat":
		return number(0) * length(1)
	case "indent", "nindent":
		return number(0) * float64(1+strings.Count(args[1].String(), "\n"))
	case "until":
		return math.Abs(number(0)) * valueBytes
	case "untilStep":
		return span(number(0), number(1), number(2))
	case "seq":
		return seqSpan(args[0])
	case "replace":
		return float64(strings.Count(args[2].String(), args[0].String())) * length(1)
	case "join":
		return length(0) * given / valueBytes
	case "wrapWith":
		return length(1) * length(2)
	case "split", "splitList", "splitn":
		return float64(strings.Count(args[len(args)-1].String(), args[0].String())) * 2 * valueBytes
	case "fromJson", "mustFromJson":
		return length(0) * valueBytes
	case "uniq", "mustUniq", "without", "mustWithout":
		return given * given / (4 * valueBytes)
	case "toYaml", "toPrettyJson", "mustToPrettyJson":
		return 8 * given
	case "printf":
		return printfBound(args[0].String(), given)
	}
	if strings.HasPrefix(name, "regex") || strings.HasPrefix(name, "mustRegex") {
		return regexBound(args)
	}
	return 0
}

// span is the charge for a run of integers. One near the ends of int could wrap and never stop.
func span(start, stop, step float64) float64 {
	if max(math.Abs(start), math.Abs(stop), math.Abs(step)) > 1<<53 {
		return math.Inf(1)
	}
	return math.Abs(stop-start) / max(math.Abs(step), 1) * valueBytes
}

func seqSpan(params reflect.Value) float64 {
	number := func(i int) float64 { return float64(params.Index(i).Int()) }
	switch params.Len() {
	case 1:
		return span(1, number(0), 1)
	case 2:
		return span(number(0), number(1), 1)
	case 3:
		return span(number(0), number(2), number(1))
	default:
		return 0
	}
}

var (
	verb       = regexp.MustCompile(`%[^a-zA-Z%]*`)
	digits     = regexp.MustCompile(`\d+`)
	repetition = regexp.MustCompile(`\{\d`)
)

func printfBound(format string, given float64) float64 {
	// fmt takes no width beyond this.
	const widest = 1e6
	bound := 0.0
	for _, flags := range verb.FindAllString(format, -1) {
		width := widest * float64(strings.Count(flags, "*"))
		for _, number := range digits.FindAllString(flags, -1) {
			n, _ := strconv.ParseFloat(number, 64)
			width += min(n, 10*widest)
		}
		// A width pads each item of a list, and an index prints one argument many times.
		if bound += width * given / valueBytes; strings.Contains(flags, "[") {
			bound += given
		}
	}
	return bound
}

// regexBound takes the pattern, the text, and perhaps a replacement.
func regexBound(args []reflect.Value) float64 {
	if len(args) < 2 {
		return 0
	}
	perByte := float64(args[0].Len()) + valueBytes
	if repetition.MatchString(args[0].String()) {
		perByte *= 10
	}
	if len(args) > 2 && args[2].Kind() == reflect.String {
		perByte += float64(args[2].Len())
	}
	return perByte * float64(args[1].Len()+valueBytes)
}
