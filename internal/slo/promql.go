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
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/prometheus/common/model"
)

// These are the limits of a query's answer and of its token.
const (
	maxAnswer = 256 * kib
	maxToken  = 16 * kib
)

// queryPath is that of Prometheus's instant queries. promql.url may end in it or not.
const queryPath = "/api/v1/query"

var errNotPrometheus = errors.New("the answer is not that of a Prometheus query: check promql.url")

// queryPlan says what to ask which Prometheus, and for which node.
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
	if err != nil {
		return measurement{}, withAdvice(err)
	}
	body, err := io.ReadAll(answer)
	if err != nil {
		return measurement{}, err
	}
	latency, err := highestLatency(body)
	return measurement{latency: latency, window: q.interval, at: at}, err
}

// withAdvice adds what to do about a status that Prometheus gives for a mistake in the config.
func withAdvice(err error) error {
	status, _ := errors.AsType[statusError](err)
	switch status {
	case http.StatusBadRequest, http.StatusUnprocessableEntity:
		return fmt.Errorf("%w: try promql.query in Prometheus itself", err)
	case http.StatusUnauthorized, http.StatusForbidden:
		return fmt.Errorf("%w: check promql.tokenFile", err)
	}
	return err
}

func (q *querier) request(ctx context.Context) (*http.Request, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, q.query.url, nil)
	if err != nil {
		return nil, errors.New("promql.url is not a URL")
	}
	address := request.URL
	address.Path = strings.TrimRight(address.Path, "/")
	if !strings.HasSuffix(address.Path, queryPath) {
		address.Path += queryPath
	}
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
	info, err := os.Stat(q.query.tokenFile)
	if err == nil && (!info.Mode().IsRegular() || info.Size() > maxToken) {
		return fmt.Errorf("promql.tokenFile is not a file of up to %d KiB", maxToken/kib)
	}
	content, err := os.ReadFile(q.query.tokenFile)
	if err != nil {
		return fmt.Errorf("read promql.tokenFile: %w", err)
	}
	token := strings.TrimSpace(string(content))
	isNotVisibleASCII := func(r rune) bool { return r <= ' ' || r > '~' }
	if token == "" || strings.ContainsFunc(token, isNotVisibleASCII) {
		return errors.New("promql.tokenFile must hold one token, and nothing else")
	}
	request.Header.Set("Authorization", "Bearer "+token)
	return nil
}

// nodeVariable stands for the node's name. That has only letters, digits, dots and dashes, so it cannot
// leave the string that it stands in.
var nodeVariable = regexp.MustCompile(`\$node\b|\$\{node\}`)

// highestLatency returns the highest latency in an answer. NaN is what histogram_quantile makes of no requests, so a
// series with that value is only left out.
func highestLatency(body []byte) (time.Duration, error) {
	samples, err := decodeAnswer(body)
	if err != nil {
		return 0, err
	}
	var latencies []time.Duration
	for _, s := range samples {
		if s.Histogram != nil || s.Timestamp == 0 {
			return 0, errors.New("promql.query must give numbers")
		}
		if math.IsNaN(float64(s.Value)) {
			continue
		}
		latency, err := toLatency(float64(s.Value))
		if err != nil {
			return 0, err
		}
		latencies = append(latencies, latency)
	}
	if len(latencies) == 0 {
		return 0, errWaiting
	}
	return slices.Max(latencies), nil
}

// decodeAnswer returns the samples of an instant vector, or a scalar as one sample.
func decodeAnswer(body []byte) (samples []model.Sample, err error) {
	var answer struct {
		Status string
		Data   struct {
			ResultType model.ValueType
			Result     json.RawMessage
		}
	}
	err = json.Unmarshal(body, &answer)
	if err != nil || answer.Status != "success" {
		return nil, errNotPrometheus
	}
	switch answer.Data.ResultType {
	case model.ValVector:
		err = json.Unmarshal(answer.Data.Result, &samples)
	case model.ValScalar:
		var scalar model.Scalar
		err = json.Unmarshal(answer.Data.Result, &scalar)
		samples = []model.Sample{{Value: scalar.Value, Timestamp: scalar.Timestamp}}
	default:
		return nil, errors.New("promql.query must give an instant vector or a scalar")
	}
	if err != nil {
		return nil, errNotPrometheus
	}
	return samples, nil
}
