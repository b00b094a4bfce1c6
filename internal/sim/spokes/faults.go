package spokes

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// FaultPrefix begins the annotations that ask for a spoke's faults.
const FaultPrefix = "spoke.sandbox.ztpflow.io/"

type fault string

const (
	faultRequest          fault = "request"
	faultGraph            fault = "graph"
	faultNotRecommended   fault = "not-recommended"
	faultAdminGate        fault = "admin-gate"
	faultNotUpgradeable   fault = "not-upgradeable"
	faultHold             fault = "hold"
	faultDegraded         fault = "degraded"
	faultUnavailable      fault = "unavailable"
	faultMissingAPI       fault = "missing-api"
	faultHoldPool         fault = "hold-pool"
	faultDegradedPool     fault = "degraded-pool"
	faultHoldSubscription fault = "hold-subscription"
	faultAddOn            fault = "add-on"
	faultAPI              fault = "api"
	faultAgent            fault = "lifecycle-agent"
	faultOADP             fault = "oadp"
	faultSeed             fault = "seed"
	faultPrep             fault = "prep"
	faultPivot            fault = "pivot"
	faultRollback         fault = "rollback"
	faultPreCache         fault = "pre-cache"
	faultHoldStage        fault = "hold-stage"
	faultDegradedLater    fault = "degraded-after-upgrade"
)

// faults holds the values of each annotation.
type faults map[fault][]string

func (f faults) has(key fault, value string) bool { return slices.Contains(f[key], value) }

// allowed returns the values that a fault takes, or nil if it takes any.
func allowed(key fault) (values []string, known bool) {
	switch key {
	case faultRequest:
		return []string{"ignore", "refuse", "invalid"}, true
	case faultAddOn:
		return []string{"silent"}, true
	case faultGraph, faultAPI:
		return []string{"unreachable"}, true
	case faultMissingAPI:
		return []string{machineOSConfigs}, true
	case faultHoldPool, faultDegradedPool:
		return []string{masterPool, workerPool, arbiterPool}, true
	case faultAgent:
		return []string{"absent", "silent"}, true
	case faultOADP:
		return []string{"absent", "storage-down"}, true
	case faultSeed:
		return []string{"bare"}, true
	case faultPrep:
		return append(slices.Sorted(maps.Keys(seedFaults)), "pull", "private-seed", "unpack", "precache"), true
	case faultPivot:
		return []string{"backup", "post-reboot-config", "upgrade-completion", "init-monitor", "uncontrolled"}, true
	case faultPreCache:
		return []string{"no-space", "pull", "job-image", "hold"}, true
	case faultRollback:
		return []string{"expired", "fail"}, true
	case faultHoldStage:
		return []string{"prep", "backup", "export", "reboot", "restore", "rollback", "cleanup", "next-stages"}, true
	case faultNotUpgradeable, faultHold, faultDegraded, faultDegradedLater, faultUnavailable:
		return operatorNames(), true
	case faultNotRecommended, faultAdminGate, faultHoldSubscription:
		return nil, true
	default:
		return nil, false
	}
}

func parseFaults(annotations map[string]string) (faults, error) {
	parsed := faults{}
	var errs []error
	for _, annotation := range slices.Sorted(maps.Keys(annotations)) {
		name, ours := strings.CutPrefix(annotation, FaultPrefix)
		if !ours {
			continue
		}
		key := fault(name)
		values, known := allowed(key)
		if !known {
			errs = append(errs, fmt.Errorf("%s is not a fault of a spoke", annotation))
			continue
		}
		for value := range strings.SplitSeq(annotations[annotation], ",") {
			value = strings.TrimSpace(value)
			if values != nil && !slices.Contains(values, value) {
				errs = append(errs, fmt.Errorf("%s: %q is not one of %s", annotation, value, strings.Join(values, ", ")))
				continue
			}
			parsed[key] = append(parsed[key], value)
		}
	}
	return parsed, errors.Join(errs...)
}
