package cli

import (
	"fmt"
	"strings"

	"github.com/ztpflow/ztpflow/contract"
)

func statusRows(s contract.Status) [][]string {
	var rows labelled
	rows.add("Name", s.Name)
	rows.add("Phase", phaseWithConditions(s.Summary))
	for _, outage := range s.Outages {
		rows.add("Outage", describeOutage(outage))
	}
	rows.add("Since", timeAndAge(s.Since))
	rows.add("Message", s.Message)
	rows.add("Waiting since", timeAndAge(s.WaitingSince))
	if s.Percent != nil {
		rows.add("Progress", fmt.Sprintf("%d%%", *s.Percent))
	}
	rows.add("Version", s.Version)
	rows.add("Upgrade", s.Upgrade)
	rows.add("Rollout", s.Rollout)
	if c := s.Compliance; c != nil {
		rows.add("Compliant", fmt.Sprintf("%d of %s", c.Compliant, countOf(c.Clusters, "cluster")))
		rows.add("Not compliant", strings.Join(c.NonCompliant, ", "))
		rows.add("No verdict", strings.Join(c.Unknown, ", "))
	}
	rows.add("Repository", s.Repo)
	if s.Removed {
		s.Path = strings.TrimSpace(s.Path + " (gone from Git)")
	}
	rows.add("Path", s.Path)
	rows.add("Commit", s.Commit)
	if c := s.Changes; c != nil {
		rows.add("Last apply", fmt.Sprintf("%d created, %d configured, %d unchanged, %d deleted, %d skipped",
			c.Created, c.Configured, c.Unchanged, c.Deleted, c.Skipped))
	}
	var problems []string
	for _, problem := range s.Problems {
		problems = append(problems, describeProblem(problem))
	}
	rows.add("Problems", problems...)
	rows.add("Held back", s.Held...)
	rows.add("Differs", s.Drift...)
	rows.add("Tracked by", s.TrackedBy)
	rows.addRefusal(s.Refusal)
	if d := s.Deprovision; d != nil {
		by := whoAndHow(d.By, d.SelfDeclared, d.Via)
		rows.add("Deprovision", fmt.Sprintf("mode %s, confirmed by %s", d.Mode, by), timeAndAge(d.At), d.Reason)
	}
	return rows
}
