package slo

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/netip"
	"time"

	"gleaner.dev/gleaner/pkg/podtracker"
)

// These are the limits of one scrape. A page is parsed line by line, so its size costs no memory. It costs about 8 ms
// of CPU for each MB, as BenchmarkParse measured on a virtual AMD EPYC.
const (
	maxLine   = 16 * kib
	maxScrape = 8 * kib * kib
)

// firstRequestWithin is how long a ready pod may lack the series before that is a problem. Many libraries export a
// series only after its first request. A pod that has had none in this time has too few for a signal anyway.
const firstRequestWithin = 30 * time.Second

// scraper measures a quantile of one pod's histogram.
type scraper struct {
	plan
	dial    dialer
	parser  parser
	history history
	// lines is kept so that every scrape uses the same buffer.
	lines *bufio.Reader
	// unmatchedSince is since when no series has matched, or zero if one did at the last scrape.
	unmatchedSince time.Time
}

func newScraper(p plan, dial dialer) *scraper {
	selector, _ := parseSelector(p.scrape.metric) // readAnnotations has checked it.
	return &scraper{plan: p, dial: dial, parser: parser{selector: selector}, lines: bufio.NewReaderSize(nil, maxLine)}
}

func (s *scraper) measure(ctx context.Context) (measurement, error) {
	at := time.Now()
	current, err := s.fetch(ctx)
	if errors.Is(err, errNoSeries) {
		return measurement{}, s.noSeries(at)
	}
	s.unmatchedSince = time.Time{}
	if err != nil {
		return measurement{}, err
	}
	unit := cmp.Or(s.scrape.unit, s.parser.unit())
	err = current.toSeconds(unit, s.target)
	if err != nil {
		return measurement{}, err
	}

	pause := s.history.unchangedFor()
	changed := s.history.add(current, at)
	if !changed {
		// A service that has stopped answering must not be judged anew by its older samples.
		return measurement{}, errWaiting
	}
	samples, window, ok := s.history.latest(enoughFor(s.scrape.quantile), s.interval+maxWidening)
	if !ok {
		return measurement{}, errWaiting
	}
	seconds, err := samples.quantile(s.scrape.quantile, s.target)
	if err != nil {
		return measurement{}, err
	}
	latency, err := toLatency(seconds)
	return measurement{latency: latency, window: window, pause: pause, at: at}, err
}

// noSeries returns the error for a scrape in which no series matched.
func (s *scraper) noSeries(at time.Time) error {
	s.unmatchedSince = cmp.Or(s.unmatchedSince, at)
	if at.Sub(s.unmatchedSince) < firstRequestWithin {
		return errWaiting
	}
	return fmt.Errorf("%w %smetric, which is %.200q: compare its label matchers with what the pod exports",
		errNoSeries, podtracker.SLOPrefix, s.scrape.metric)
}

func (s *scraper) fetch(ctx context.Context) (histogram, error) {
	address := netip.AddrPortFrom(s.scrape.ip, s.scrape.port).String()
	request, err := http.NewRequest(http.MethodGet, "http://"+address+s.scrape.path, nil)
	if err != nil {
		return histogram{}, err
	}
	request.Header.Set("Accept", "text/plain;version=0.0.4")
	body, err := get(ctx, s.dial, request, maxScrape)
	if err != nil {
		return histogram{}, err
	}
	s.lines.Reset(body)
	return s.parser.parse(s.lines)
}
