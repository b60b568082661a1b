package main

import (
	"fmt"
	"html"
	"strings"
	"time"
)

// plot draws each heat as bars of its median times, with their ranges, as SVG.
func plot(heats []heat) []byte {
	const width, left, longest, line = 760, 190, 480, 22
	var body strings.Builder
	y := 0
	for _, h := range heats {
		y += line + 8
		fmt.Fprintf(&body, `<text x="12" y="%d" font-weight="600">%s</text>`+"\n", y, html.EscapeString(h.title))
		var most time.Duration
		for _, s := range h.scores {
			most = max(most, s.most)
		}
		x := func(d time.Duration) int { return left + int(longest*d.Seconds()/most.Seconds()) }
		for _, s := range h.scores {
			y += line
			fill := "#9aa5b1"
			if strings.HasPrefix(s.name, "xflow") {
				fill = "#2f7ed8"
			}
			fmt.Fprintf(&body, `<text x="%d" y="%d" text-anchor="end">%s</text>`, left-8, y, html.EscapeString(s.name))
			fmt.Fprintf(&body, `<rect x="%d" y="%d" width="%d" height="16" fill="%s"/>`, left, y-13, x(s.took)-left, fill)
			fmt.Fprintf(&body, `<path d="M%d %dH%d" stroke="#1f2933"/>`, x(s.least), y-5, x(s.most))
			fmt.Fprintf(&body, `<text x="%d" y="%d">%.3g s</text>`+"\n", x(s.most)+8, y, s.took.Seconds())
		}
	}
	return fmt.Appendf(nil, `<svg xmlns="http://www.w3.org/2000/svg" width="%d" height="%d" font-family="sans-serif" font-size="13" fill="#1f2933">
<rect width="100%%" height="100%%" fill="#fff"/>
%s<text x="12" y="%d" fill="#616e7c">Median time, with its range. Shorter is better; each case has its own scale.</text>
</svg>
`, width, y+2*line+4, body.String(), y+line+10)
}
