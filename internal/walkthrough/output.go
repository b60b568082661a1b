package walkthrough

import (
	"regexp"
	"strconv"
	"strings"
)

// varying matches what differs from one run to the next. The rest of a command's output must be as the page shows it.
var varying = []struct {
	name    string
	pattern *regexp.Regexp
}{
	{"TIME", regexp.MustCompile(`\b(\d{4}-\d\d-\d\d[ T])?\d\d:\d\d:\d\d(\.\d+)?Z?`)},
	{"DURATION", regexp.MustCompile(`\b(\d+(\.\d+)?(ms|µs|s|m|h))+\b`)},
	{"SIZE", regexp.MustCompile(`\b\d+(\.\d+)? [kMG]?B\b`)},
	{"CHECKSUM", regexp.MustCompile(`\b[0-9a-f]{16}\b`)},
	{"KEY", regexp.MustCompile(`\bxfpub1[a-z0-9]*…?|\b[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}\b`)},
}

// sameOutput compares two outputs but for what varies, and for the widths of columns, which follow from that.
func sameOutput(a, b []string) bool { return fixedPart(a) == fixedPart(b) }

func fixedPart(lines []string) string {
	var text strings.Builder
	for _, line := range lines {
		for _, v := range varying {
			line = v.pattern.ReplaceAllString(line, v.name)
		}
		text.WriteString(strings.Join(strings.Fields(line), " ") + "\n")
	}
	return strings.TrimRight(text.String(), "\n")
}

var (
	// invisible matches colours, carriage returns and byte-order marks.
	invisible = regexp.MustCompile("\x1b\\[[0-9;]*m|\r|\ufeff")
	// erasure moves the cursor up so many lines, and clears the screen from there.
	erasure = regexp.MustCompile("\x1b\\[(\\d+)A\x1b\\[J")
)

// onScreen returns the lines that stay on a terminal once it has been sent raw.
func onScreen(raw string) []string {
	text := invisible.ReplaceAllString(raw, "")
	for {
		at := erasure.FindStringSubmatchIndex(text)
		if at == nil {
			break
		}
		up, _ := strconv.Atoi(text[at[2]:at[3]])
		above := strings.SplitAfter(text[:at[0]], "\n")
		text = strings.Join(above[:max(0, len(above)-1-up)], "") + text[at[1]:]
	}
	text = strings.Trim(text, "\n")
	if text == "" {
		return nil
	}
	lines := strings.Split(text, "\n")
	for i := range lines {
		lines[i] = strings.TrimRight(lines[i], " ")
	}
	return lines
}
