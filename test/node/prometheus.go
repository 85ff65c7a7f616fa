package node

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"

	"gleaner.dev/gleaner/hack/tools"
)

// PrometheusURL answers on the node and in its pods, after [Node.StartPrometheus].
const PrometheusURL = "http://" + prometheusAddress

const prometheusAddress = bridgeAddress + ":9090"

// StartPrometheus starts Prometheus with the text of a config file. If it runs already it is
// restarted, and keeps its data.
func (n *Node) StartPrometheus(ctx context.Context, config string) error {
	installed, err := n.cache.Install(ctx, tools.Prometheus)
	if err != nil {
		return err
	}
	if err := n.link("bin", tools.Prometheus, installed); err != nil {
		return err
	}
	if err := n.control.WriteFile(ctx, onNode("prometheus.yaml"), []byte(config), 0o644); err != nil {
		return err
	}
	return n.Service(Prometheus).Restart(ctx)
}

// PromQL runs an instant query. Each row holds a series' labels, and its value under "value".
func (n *Node) PromQL(ctx context.Context, query string) ([]Row, error) {
	body, err := n.request(ctx, http.MethodGet, PrometheusURL+"/api/v1/query?"+url.Values{"query": {query}}.Encode())
	if err != nil {
		return nil, fmt.Errorf("query %q: %w", query, err)
	}
	var answer struct {
		Data struct {
			Result []struct {
				Metric map[string]string
				Value  []json.RawMessage
			}
		}
	}
	if err := json.Unmarshal(body, &answer); err != nil {
		return nil, fmt.Errorf("query %q: parse the answer: %w", query, err)
	}
	var rows []Row
	for _, series := range answer.Data.Result {
		rows = append(rows, newRow(series.Metric, []string{"time", "value"}, series.Value))
	}
	return rows, nil
}
