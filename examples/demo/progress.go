package main

import (
	"context"
	"fmt"
	"os"
	"time"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/apiclient"
)

// showInstalls prints each change in the sites' status, until all are Ready.
func (d *demo) showInstalls(ctx context.Context) error {
	sites, err := exampleSites()
	if err != nil {
		return err
	}
	began, shown, api := time.Now(), map[string]string{}, &apiclient.Client{Server: d.serverURL()}
	return poll(ctx, func() bool {
		ready := 0
		for _, site := range sites {
			status, err := apiclient.Get[contract.Status](ctx, api, "/sites/"+site)
			if err != nil { // The server is starting, or has yet to find the site.
				continue
			}
			if line := describe(status); line != shown[site] {
				shown[site] = line
				fmt.Printf("%3.0fs  %s\n", time.Since(began).Seconds(), line)
			}
			if status.Phase == contract.Ready {
				ready++
			}
		}
		return ready == len(sites)
	})
}

// exampleSites returns the sites' names. Each has a folder of that name.
func exampleSites() ([]string, error) {
	entries, err := os.ReadDir("examples/repository/sites")
	var sites []string
	for _, entry := range entries {
		if entry.IsDir() {
			sites = append(sites, entry.Name())
		}
	}
	return sites, err
}

func describe(s contract.Status) string {
	percent := ""
	if s.Percent != nil {
		percent = fmt.Sprintf("%d%%", *s.Percent)
	}
	return fmt.Sprintf("%-9s %-12s %4s  %s", s.Name, s.Phase, percent, s.Message)
}
