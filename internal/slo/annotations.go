package slo

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"gleaner.dev/gleaner/pkg/podtracker"
)

// maxAnnotation bounds the length of each value.
const maxAnnotation = 1024

// annotationNames are all that may follow [podtracker.SLOPrefix].
var annotationNames = []string{"port", "path", "metric", "unit", "quantile", "target"}

// scrapePlan says where a histogram is, and what to take from it.
type scrapePlan struct {
	ip           netip.Addr
	port         uint16
	path, metric string
	quantile     float64
	// unit is that of the buckets, or 0 without the annotation.
	unit time.Duration
	// containers joins the ids of the running ones. It changes when one restarts, which resets the counters.
	containers string
}

// readAnnotations returns a plan without an IP, and the latency target. Its error is about the first mistake.
func readAnnotations(pod podtracker.Pod) (plan scrapePlan, target time.Duration, err error) {
	for _, name := range slices.Sorted(maps.Keys(pod.SLO)) {
		if !slices.Contains(annotationNames, name) {
			return plan, 0, fmt.Errorf("%s%.60s is unknown: there are port, path, metric, unit, quantile and target",
				podtracker.SLOPrefix, name)
		}
	}
	a := &annotations{values: pod.SLO}
	plan.port = read(a, "port", "", func(text string) (uint16, error) { return parsePort(text, pod) })
	plan.path = read(a, "path", "/metrics", parsePath)
	plan.metric = read(a, "metric", "", parseMetric)
	if a.text("unit") != "" {
		plan.unit = read(a, "unit", "", parseUnit)
	}
	plan.quantile = read(a, "quantile", "0.99", parseQuantile)
	target = read(a, "target", "", parseTarget)
	return plan, target, a.firstErr
}

// annotations are those of one pod, by their names without the prefix.
type annotations struct {
	values   map[string]string
	firstErr error
}

func (a *annotations) text(name string) string { return strings.TrimSpace(a.values[name]) }

// read parses one annotation. One without a default is required. After a mistake, it reads no more.
func read[T any](a *annotations, name, byDefault string, parse func(string) (T, error)) (value T) {
	if a.firstErr != nil {
		return value
	}
	key := podtracker.SLOPrefix + name
	text := cmp.Or(a.text(name), byDefault)
	if text == "" {
		a.firstErr = fmt.Errorf("%s is missing", key)
		return value
	}
	if len(text) > maxAnnotation {
		a.firstErr = fmt.Errorf("%s is longer than %d bytes", key, maxAnnotation)
		return value
	}
	value, err := parse(text)
	if err != nil {
		a.firstErr = fmt.Errorf("%s is %.60q: %w", key, text, err)
	}
	return value
}

// aimedAt points the plan at the pod's own IP. One that cannot be a pod's, such as that of a cloud's
// metadata service, is refused.
func (p scrapePlan) aimedAt(pod podtracker.Pod) (scrapePlan, error) {
	ip, err := netip.ParseAddr(pod.IP)
	if err != nil || !ip.Unmap().IsGlobalUnicast() {
		return scrapePlan{}, fmt.Errorf("%.60q cannot be a pod's own IP", pod.IP)
	}
	p.ip = ip
	for _, c := range pod.Running() {
		p.containers += c.ID
	}
	return p, nil
}

// parsePort takes a number or a name. On the node's network the pod's IP is that of the kubelet and
// of every daemon too, so there the port must be one that the pod declares.
func parsePort(text string, pod podtracker.Pod) (uint16, error) {
	number, err := strconv.ParseUint(text, 10, 16)
	for _, port := range pod.Ports {
		hasNumber := err == nil && uint64(port.Number) == number
		if port.Name == text || hasNumber {
			return uint16(port.Number), nil
		}
	}
	if pod.HostNetwork {
		return 0, errors.New("a pod on the node's network is scraped only on a port that it declares")
	}
	if err != nil || number == 0 {
		return 0, errors.New("write a number from 1 to 65535, or the name of one of the pod's ports")
	}
	return uint16(number), nil
}

func parsePath(text string) (string, error) {
	parsed, err := url.ParseRequestURI(text)
	namesNoHost := strings.HasPrefix(text, "/") && !strings.HasPrefix(text, "//")
	if err != nil || !namesNoHost || strings.ContainsAny(text, " #") {
		return "", errors.New("write a path, such as /metrics")
	}
	return parsed.RequestURI(), nil
}

// parseMetric returns the text of a selector that is valid. A plan holds the text, so that plans can be compared.
func parseMetric(text string) (string, error) {
	_, err := parseSelector(text)
	return text, err
}

func parseQuantile(text string) (float64, error) {
	quantile, err := strconv.ParseFloat(text, 64)
	inRange := quantile > 0 && quantile < 1 // This is false of NaN too.
	if err != nil || !inRange {
		return 0, errors.New("write a number between 0 and 1, such as 0.99")
	}
	return quantile, nil
}

func parseTarget(text string) (time.Duration, error) {
	target, err := time.ParseDuration(text)
	if err != nil || target < time.Microsecond || target > maxLatency {
		return 0, errors.New("write a duration from 1us to 1h, such as 50ms")
	}
	return target, nil
}

// WarnOfMinutes warns of a target such as 50m, which those who know Kubernetes' quantities read as 50 ms.
// It returns the rest of a sentence that starts with the target's name, or "".
func WarnOfMinutes(text string) string {
	number, inMinutes := strings.CutSuffix(strings.TrimSpace(text), "m")
	minutes, err := strconv.ParseFloat(strings.TrimSpace(number), 64)
	if !inMinutes || err != nil || minutes == 0 {
		return ""
	}
	seconds := minutes * time.Minute.Seconds()
	return fmt.Sprintf("is %vm, which is %[1]v minutes: write %[1]vms, or %vs if that is meant", minutes, seconds)
}
