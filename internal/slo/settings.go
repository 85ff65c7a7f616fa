package slo

import (
	"errors"
	"fmt"
	"net/url"
	"strconv"
	"time"

	"gleaner.dev/gleaner/internal/setting"
)

// Settings are the operator's choices.
type Settings struct {
	// Namespaces, which are patterns, may hold QoS applications. Such a pod can stop all BE work on its node.
	Namespaces []string
	// Interval is the time between scrapes of a pod, and Timeout bounds each scrape and query.
	Interval, Timeout time.Duration
	PromQL            PromQL
}

// PromQL is a query for a latency in seconds. Without a URL there is none.
type PromQL struct {
	URL, Query, TokenFile string
	Target, Interval      time.Duration
	// ClusterWide heeds the query while a QoS application runs on any node, and not only on this one.
	ClusterWide bool
}

// DefaultSettings returns the settings of an agent without a config file.
func DefaultSettings() Settings { return *setting.Reset(new(Settings)) }

// Keys implements [setting.Group].
func (s *Settings) Keys() []setting.Key {
	const shortest = 100 * time.Millisecond
	q, latency := &s.PromQL, setting.Duration(0, time.Hour)
	latency.Doubt = WarnOfMinutes
	return []setting.Key{
		setting.List("slo.namespaces", &s.Namespaces, nil, setting.NamespacePattern,
			"The namespaces in which a service's SLO counts. Such a service can stop all BE work on its node. "+
				"`[\"*\"]` is every namespace."),
		setting.One("slo.interval", &s.Interval, time.Second, setting.Duration(shortest, 5*time.Minute),
			"The time between two scrapes of a service's latency."),
		setting.One("slo.timeout", &s.Timeout, 2*time.Second, setting.Duration(shortest, time.Minute),
			"How long a scrape or a query may take."),
		setting.One("promql.url", &q.URL, "", urlType,
			"The address of a Prometheus to ask for a latency. It needs `promql.query` and `promql.target`."),
		setting.One("promql.query", &q.Query, "", setting.Text,
			"A query that returns a latency in seconds."),
		setting.One("promql.target", &q.Target, 0, latency,
			"The latency that the query's result should stay below."),
		setting.One("promql.interval", &q.Interval, 15*time.Second, setting.Duration(time.Second, 10*time.Minute),
			"The time between two queries."),
		setting.One("promql.tokenFile", &q.TokenFile, "", setting.Text,
			"A file with a bearer token for Prometheus. It is read again for each query."),
		setting.One("promql.clusterWide", &q.ClusterWide, false, setting.Bool,
			"Follows the query on every node, and not only on those where the service runs."),
	}
}

// Complete implements [setting.Completer].
func (s *Settings) Complete(file setting.File) error {
	hasURL, hasQuery, hasTarget := s.PromQL.URL != "", s.PromQL.Query != "", s.PromQL.Target != 0
	if hasURL != hasQuery || hasURL != hasTarget {
		return fmt.Errorf("%s, %s and %s go together: set all three, or none",
			file.Where("promql.url"), file.Where("promql.query"), file.Where("promql.target"))
	}
	return nil
}

// urlType quotes nothing in its errors, and takes no credentials: the settings are written to InfluxDB.
var urlType = setting.Type[string]{
	Range: "a URL without credentials", Schema: setting.Matching(`|(?i:https?)://[^/@?#\s]+(/[^?#]*)?\??#?`),
	Format: strconv.Quote,
	Parse: func(text string) (string, error) {
		u, err := url.Parse(text)
		switch {
		case text == "":
		case err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Host == "":
			return "", errors.New("this is not a URL, such as http://prometheus.monitoring:9090")
		case u.User != nil || u.RawQuery != "" || u.Fragment != "":
			return "", errors.New("the URL may hold no user, password or parameters: put a token in promql.tokenFile")
		}
		return text, nil
	},
}
