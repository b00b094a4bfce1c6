package cli

import (
	"cmp"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/term"
)

func writeUpgradeReport(w io.Writer, r contract.UpgradeReport) error {
	return writeUpgradeTables(w, nil, r)
}

func writeUpgradeStatus(w io.Writer, s contract.UpgradeStatus) error {
	var rows labelled
	rows.add("Site", s.Site)
	rows.add("Phase", upgradePhase(s))
	rows.add("Since", timeAndAge(s.Since))
	rows.add("Message", s.Message)
	rows.add("Requested", strings.TrimSuffix(upgradeAsked(s.Request)+", by "+s.Request.By, ", by "), s.Request.Reason)
	if seed := s.Request.Seed; seed != nil {
		rows.add("Seed", seed.Image)
	}
	rows.add("Finalize at", localTime(s.FinalizeAt))
	rows.add("Waits for", mapped(s.Waits, func(wait contract.UpgradeWait) string {
		return fmt.Sprintf("%s %s, for %s of %s", wait.Kind, wait.Name, ago(wait.Since), wait.Deadline.Sub(wait.Since))
	})...)
	rows.add("Overridden", mapped(s.Overridden, func(f contract.UpgradeFinding) string { return f.Check + ": " + f.Message })...)
	rows.add("Skipped", mapped(s.Skipped, func(order contract.UpgradeOrder) string {
		return strings.TrimSpace(order.Operator + ", by " + order.By + " " + order.Reason)
	})...)
	rows.add("Paused pools", strings.Join(s.PausedPools, ", "))
	rows.addRefusal(s.Refusal)
	if s.State == contract.UpgradeStateUnknown {
		return term.Table(w, rows)
	}
	return writeUpgradeTables(w, rows, s.UpgradeReport)
}

func upgradeAsked(r contract.UpgradeRequest) string {
	return strings.TrimSpace(string(r.Action) + " " + r.To)
}

func upgradePhase(s contract.UpgradeStatus) string {
	phase := string(s.Phase)
	if s.Stalled {
		phase += ", stalled"
	}
	if s.Paused {
		phase += ", paused"
	}
	return phase
}

func writeUpgradeTables(w io.Writer, rows labelled, r contract.UpgradeReport) error {
	rows.add("Cluster", fmt.Sprintf("%s towards %s: %s", cmp.Or(r.Version, "no completed version"), r.Target, r.State), r.Explanation)
	rows.add("Operators", fmt.Sprintf("%d of %d at %s", r.OperatorsAtTarget, r.OperatorsTotal, r.Target))
	addImageRows(&rows, r)
	for _, d := range r.Diagnoses {
		rows.add("Diagnosis", d.Operator+": "+d.Message)
	}
	if err := term.Table(w, rows); err != nil {
		return err
	}
	writeUpgradeFindings(w, r.Findings)
	for _, table := range [][][]string{upgradeOperatorRows(r.Operators), upgradePoolRows(r.Pools)} {
		if len(table) == 1 {
			continue
		}
		term.Printf(w, "\n")
		if err := term.Table(w, table); err != nil {
			return err
		}
	}
	return nil
}

func writeUpgradeFindings(w io.Writer, findings []contract.UpgradeFinding) {
	if len(findings) > 0 {
		term.Printf(w, "\nPreflight:\n")
	}
	for _, f := range findings {
		weight := "stops it"
		if f.Warning {
			weight = "warning"
		} else if f.Overridden {
			weight = "overridden"
		}
		term.Printf(w, "  %s (%s): %s\n", f.Check, weight, f.Message)
	}
}

func upgradeOperatorRows(operators []contract.UpgradeOperator) [][]string {
	rows := [][]string{{"OPERATOR", "ROLE", "VERSION", "AVAILABLE", "PROGRESSING", "DEGRADED", "UPGRADEABLE", "SINCE", "MESSAGE"}}
	for _, o := range operators {
		row := []string{o.Name, string(o.Role), o.Version, o.Available, o.Progressing, o.Degraded, o.Upgradeable, ago(o.Since), o.Message}
		rows = append(rows, mapped(row, func(cell string) string { return cmp.Or(cell, "-") }))
	}
	return rows
}

func upgradePoolRows(pools []contract.UpgradePool) [][]string {
	rows := [][]string{{"POOL", "UPDATED", "STATE"}}
	for _, p := range pools {
		state := "up to date with its configuration"
		if p.Pending {
			state = "pending"
		}
		if p.Paused {
			state += ", paused"
		}
		if p.Message != "" {
			state += ", " + p.Message
		}
		rows = append(rows, []string{p.Name, fmt.Sprintf("%d of %d", p.Updated, p.Machines), state})
	}
	return rows
}

// upgradeFinishLine says how long something took, unless it began and ended between two readings.
func upgradeFinishLine(f contract.UpgradeFinish) string {
	line := fmt.Sprintf("%s %s is done", f.Kind, f.Name)
	if f.Kind == contract.UpgradeOfOperator {
		line = fmt.Sprintf("%s is at %s", f.Name, f.Target)
	}
	took := time.Duration(f.Seconds * float64(time.Second))
	if took >= time.Second {
		took = took.Round(time.Second)
	}
	if took > 0 {
		line += ", after " + took.Round(time.Millisecond).String()
	}
	return line
}
