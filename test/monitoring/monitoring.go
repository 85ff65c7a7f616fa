package monitoring

import (
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"time"
)

// Query is one that Grafana would send, with its variables still in it.
type Query struct {
	// Where names the dashboard, and the panel or variable.
	Where string
	// One of the two is set.
	InfluxQL, PromQL string
	// OverTime is set for PromQL that runs at each step of the time range, and not only at its end.
	OverTime bool

	columns     int
	minInterval time.Duration
}

type dashboard struct {
	UID    string
	Panels []struct {
		Title, Type, Interval string
		GridPos               struct{ W int }
		Targets               []struct {
			Query, Expr string
			Range       bool
		}
	}
	Templating struct {
		List []struct {
			Name, Type, Query string
			Datasource        struct{ Type string }
		}
	}
}

// labelValues is Grafana's own function, for a variable.
var labelValues = regexp.MustCompile(`^label_values\((\w+), (\w+)\)$`)

// Queries returns every query of every dashboard in a folder.
func Queries(folder string) ([]Query, error) {
	files, err := os.ReadDir(folder)
	if err != nil {
		return nil, err
	}
	var queries []Query
	for _, file := range files {
		text, err := os.ReadFile(filepath.Join(folder, file.Name()))
		if err != nil {
			return nil, err
		}
		var d dashboard
		if err := json.Unmarshal(text, &d); err != nil {
			return nil, fmt.Errorf("parse %s: %w", file.Name(), err)
		}
		own, err := d.queries()
		if err != nil {
			return nil, err
		}
		queries = append(queries, own...)
	}
	return queries, nil
}

func (d dashboard) queries() (queries []Query, err error) {
	for _, p := range d.Panels {
		if len(p.Targets) == 0 && p.Type != "row" {
			return nil, fmt.Errorf("%s: the panel %q has no query", d.UID, p.Title)
		}
		minInterval, err := time.ParseDuration(cmp.Or(p.Interval, "0"))
		if err != nil {
			return nil, fmt.Errorf("%s: the panel %q: %w", d.UID, p.Title, err)
		}
		for _, target := range p.Targets {
			queries = append(queries,
				Query{d.UID + ": " + p.Title, target.Query, target.Expr, target.Range, p.GridPos.W, minInterval})
		}
	}
	for _, v := range d.Templating.List {
		switch where := d.UID + ": $" + v.Name; v.Datasource.Type {
		case "influxdb":
			queries = append(queries, Query{Where: where, InfluxQL: v.Query})
		case "prometheus":
			queries = append(queries,
				Query{Where: where, PromQL: labelValues.ReplaceAllString(v.Query, `group by ($2) (${1}{$2!=""})`)})
		}
	}
	return queries, nil
}

// Selectors returns what a file of rules selects of the agent's metrics, such as gleaner_be_pods{condition="starved"}.
func Selectors(rules string) []string {
	found := regexp.MustCompile(`gleaner_\w+(\{[^}]*\})?`).FindAllString(rules, -1)
	slices.Sort(found)
	return slices.Compact(found)
}
