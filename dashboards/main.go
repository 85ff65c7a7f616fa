package main

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
)

// output is the folder of the committed dashboards, from this module's.
const output = "../deploy/chart/monitoring/dashboards"

func main() {
	if err := write(output); err != nil {
		fmt.Fprintln(os.Stderr, "dashboards:", err)
		os.Exit(1)
	}
}

func write(folder string) error {
	for _, v := range []view{fleet, node} {
		for _, b := range []backend{influxDB, prometheusDB} {
			built, err := v.build(b)
			if err != nil {
				return fmt.Errorf("build %s: %w", v.uid(b), err)
			}
			text, err := json.MarshalIndent(built, "", "  ")
			if err != nil {
				return fmt.Errorf("encode %s: %w", v.uid(b), err)
			}
			if err := os.WriteFile(filepath.Join(folder, v.uid(b)+".json"), append(text, '\n'), 0o644); err != nil {
				return fmt.Errorf("%w; run this in the dashboards folder", err)
			}
		}
	}
	return nil
}
