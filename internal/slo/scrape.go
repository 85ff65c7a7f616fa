package slo

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"net/http"
	"net/netip"
	"time"
)

// The limits of one scrape, in bytes.
const (
	maxHeaders = 16 << 10
	maxLine    = 16 << 10
	maxScrape  = 8 << 20
)

// scraper measures a quantile of one pod's histogram.
type scraper struct {
	plan
	dial    dialer
	parser  parser
	history history
	// The buffers serve every scrape.
	wire, lines *bufio.Reader
}

func newScraper(p plan, dial dialer) *scraper {
	selector, _ := parseSelector(p.scrape.metric) // readAnnotations has checked it.
	return &scraper{plan: p, dial: dial, parser: parser{selector: selector}, wire: bufio.NewReader(nil), lines: bufio.NewReaderSize(nil, maxLine)}
}

func (s *scraper) measure(ctx context.Context) (measurement, error) {
	at := time.Now()
	now, err := s.fetch(ctx)
	if err != nil {
		return measurement{}, err
	}
	if err := now.toSeconds(cmp.Or(s.scrape.unit, s.parser.unit()), s.target); err != nil {
		return measurement{}, err
	}
	unchanged := s.history.unchanged()
	samples, window, ok := s.history.add(scraped{histogram: now, at: at}, enoughFor(s.scrape.quantile), s.interval+maxWidening)
	if !ok {
		return measurement{}, errWaiting
	}
	seconds, err := samples.quantile(s.scrape.quantile, s.target)
	if err != nil {
		return measurement{}, err
	}
	latency, err := believe(seconds)
	return measurement{latency: latency, window: window, pause: unchanged, at: at}, err
}

// fetch speaks HTTP on a connection of its own. Unlike an http.Client, that knows no proxy and no
// redirect, and logs nothing that the pod sends.
func (s *scraper) fetch(ctx context.Context) (histogram, error) {
	address := netip.AddrPortFrom(s.scrape.ip, s.scrape.port).String()
	request, err := http.NewRequest(http.MethodGet, "http://"+address+s.scrape.path, nil)
	if err != nil {
		return histogram{}, err
	}
	request.Close = true
	request.Header.Set("Accept", "text/plain;version=0.0.4")
	request.Header.Set("User-Agent", userAgent)

	conn, err := s.dial(ctx, "tcp", address)
	if err != nil {
		return histogram{}, explain(ctx, err)
	}
	defer func() { _ = conn.Close() }()
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	if err := request.Write(conn); err != nil {
		return histogram{}, explain(ctx, err)
	}
	wire := &limited{from: conn, limit: maxHeaders}
	s.wire.Reset(wire)
	response, err := http.ReadResponse(s.wire, request) //nolint:bodyclose // Closing it would read it to its end.
	if err != nil {
		return histogram{}, explain(ctx, err)
	}
	if response.StatusCode != http.StatusOK {
		return histogram{}, statusError(response.StatusCode)
	}
	if encoding := response.Header.Get("Content-Encoding"); encoding != "" && encoding != "identity" {
		return histogram{}, errors.New("the answer is compressed, though that was not asked for")
	}
	if wire.limit = maxScrape; response.ContentLength > maxScrape {
		return histogram{}, tooLarge(maxScrape)
	}
	s.lines.Reset(explained{ctx, response.Body})
	return s.parser.parse(s.lines)
}
