package node

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"net/url"
)

// Database is the InfluxDB database that every node has.
const Database = "gleaner"

// A Row holds the tags and columns of one row of a query's result. Times are in RFC 3339, and a
// null column is left out.
type Row = map[string]string

type influxAnswer struct {
	Results []struct {
		Error  string
		Series []struct {
			Tags    map[string]string
			Columns []string
			Values  [][]json.RawMessage
		}
	}
}

// Influx runs InfluxQL on [Database].
func (n *Node) Influx(ctx context.Context, influxQL string) ([]Row, error) {
	query := url.Values{"db": {Database}, "q": {influxQL}}.Encode()
	body, err := n.request(ctx, http.MethodPost, n.InfluxURL+"/query?"+query)
	if err != nil {
		return nil, fmt.Errorf("query %q: %w", influxQL, err)
	}
	var answer influxAnswer
	if err := json.Unmarshal(body, &answer); err != nil {
		return nil, fmt.Errorf("query %q: parse the answer: %w", influxQL, err)
	}
	var rows []Row
	for _, result := range answer.Results {
		if result.Error != "" {
			return nil, fmt.Errorf("query %q: %s", influxQL, result.Error)
		}
		for _, series := range result.Series {
			for _, values := range series.Values {
				rows = append(rows, newRow(series.Tags, series.Columns, values))
			}
		}
	}
	return rows, nil
}

func newRow(tags map[string]string, columns []string, values []json.RawMessage) Row {
	row := Row{}
	maps.Copy(row, tags)
	for i, value := range values {
		if string(value) == "null" {
			continue
		}
		var text string
		if json.Unmarshal(value, &text) != nil {
			text = string(value) // a number or a boolean
		}
		row[columns[i]] = text
	}
	return row
}

func (n *Node) createDatabase(ctx context.Context) error {
	_, err := n.Influx(ctx, "CREATE DATABASE "+Database)
	return err
}
