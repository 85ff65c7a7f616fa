package slo

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"net/http"
	"os"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/prometheus/common/model"
)

// The limits of a query's answer and of its token, in bytes.
const (
	maxAnswer = 256 << 10
	maxToken  = 16 << 10
)

var errNotPrometheus = errors.New("the answer is not that of a Prometheus query: check promql.url")

type queryPlan struct{ url, text, tokenFile, node string }

// querier asks Prometheus for a latency.
type querier struct {
	plan
	dial dialer
}

func (q *querier) measure(ctx context.Context) (measurement, error) {
	at := time.Now()
	request, err := q.request(ctx)
	if err != nil {
		return measurement{}, err
	}
	answer, err := get(ctx, q.dial, request, maxAnswer)
	switch status, _ := errors.AsType[statusError](err); {
	case status == http.StatusBadRequest || status == http.StatusUnprocessableEntity:
		return measurement{}, fmt.Errorf("%w: try promql.query in Prometheus itself", err)
	case status == http.StatusUnauthorized || status == http.StatusForbidden:
		return measurement{}, fmt.Errorf("%w: check promql.tokenFile", err)
	case err != nil:
		return measurement{}, err
	}
	body, err := io.ReadAll(answer)
	if err != nil {
		return measurement{}, err
	}
	latency, err := worstOf(body)
	return measurement{latency: latency, window: q.interval, at: at}, err
}

func (q *querier) request(ctx context.Context) (*http.Request, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, q.query.url, nil)
	if err != nil {
		return nil, errors.New("promql.url is not a URL")
	}
	address := request.URL
	address.Path = strings.TrimSuffix(strings.TrimRight(address.Path, "/"), "/api/v1/query") + "/api/v1/query"
	values := address.Query()
	values.Set("query", nodeVariable.ReplaceAllLiteralString(q.query.text, q.query.node))
	values.Set("timeout", strconv.FormatFloat(q.timeout.Seconds(), 'f', -1, 64))
	address.RawQuery = values.Encode()
	return request, q.authorize(request)
}

// authorize reads the token each time, because the kubelet rotates it.
func (q *querier) authorize(request *http.Request) error {
	if q.query.tokenFile == "" {
		return nil
	}
	if info, err := os.Stat(q.query.tokenFile); err == nil && (!info.Mode().IsRegular() || info.Size() > maxToken) {
		return fmt.Errorf("promql.tokenFile is not a file of up to %d KiB", maxToken>>10)
	}
	content, err := os.ReadFile(q.query.tokenFile)
	if err != nil {
		return fmt.Errorf("read promql.tokenFile: %w", err)
	}
	token := strings.TrimSpace(string(content))
	if token == "" || strings.ContainsFunc(token, func(r rune) bool { return r <= ' ' || r > '~' }) {
		return errors.New("promql.tokenFile must hold one token, and nothing else")
	}
	request.Header.Set("Authorization", "Bearer "+token)
	return nil
}

// nodeVariable stands for the node's name. That has only letters, digits, dots and dashes, so it cannot
// leave the string that it stands in.
var nodeVariable = regexp.MustCompile(`\$node\b|\$\{node\}`)

// worstOf returns the highest latency in an answer. NaN is what histogram_quantile makes of no
// requests, so a series with that value is only left out.
func worstOf(body []byte) (time.Duration, error) {
	var answer struct {
		Status string
		Data   struct {
			ResultType model.ValueType
			Result     json.RawMessage
		}
	}
	if err := json.Unmarshal(body, &answer); err != nil || answer.Status != "success" {
		return 0, errNotPrometheus
	}
	series := make([]model.Sample, 1)
	var err error
	switch answer.Data.ResultType {
	case model.ValVector:
		err = json.Unmarshal(answer.Data.Result, &series)
	case model.ValScalar:
		var scalar model.Scalar
		err = json.Unmarshal(answer.Data.Result, &scalar)
		series[0] = model.Sample{Value: scalar.Value, Timestamp: scalar.Timestamp}
	default:
		return 0, errors.New("promql.query must give an instant vector or a scalar")
	}
	if err != nil {
		return 0, errNotPrometheus
	}
	worst := time.Duration(-1)
	for _, s := range series {
		if s.Histogram != nil || s.Timestamp == 0 {
			return 0, errors.New("promql.query must give numbers")
		}
		if math.IsNaN(float64(s.Value)) {
			continue
		}
		latency, err := believe(float64(s.Value))
		if err != nil {
			return 0, err
		}
		worst = max(worst, latency)
	}
	if worst < 0 {
		return 0, errWaiting
	}
	return worst, nil
}
