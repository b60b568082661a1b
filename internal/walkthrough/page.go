// Package walkthrough follows a page of the manual as a reader would: it writes
// the files that the page shows, types its commands into a shell on a terminal,
// and compares what they print with the page. Most callers need only [Follow].
//
// Every fenced block of such a page is one of these:
//
//   - A console block has commands after "$ ", each followed by its output. A
//     backslash continues a command on the next line. A command that fails must
//     be followed by "echo $?". One that ends with "# in a moment" watches
//     something in the background, and is repeated until it prints what is shown.
//   - A block under a line that ends with "`NAME`:" is the file NAME. If it is a
//     diff block, it is a change to that file.
//   - An sh block is not run, so it may hold only commands that change the
//     machine: systemctl, journalctl, and the installing of a package.
package walkthrough

import (
	"fmt"
	"regexp"
	"strings"
)

const fence = "```"

var (
	fileCaption    = regexp.MustCompile("`([\\w./-]+)`:$")
	machineCommand = regexp.MustCompile(`^(sudo )?(systemctl|journalctl|apt-get install|dpkg -i) `)
)

// A step is a file or a command.
type step struct {
	// line is where it starts on the page, from 1.
	line int
	// file is the name of a file, and is empty for a command.
	file string
	// isDiff says that text is a change to the file, and not its content.
	isDiff bool
	// text is the file's content, or the command.
	text string
	// output is what the page shows under a command. It starts at outputLine.
	output     []string
	outputLine int
}

// parse returns the steps of a page, in order.
func parse(lines []string) ([]step, error) {
	var steps []step
	caption := ""
	for i := 0; i < len(lines); i++ {
		language, opens := strings.CutPrefix(strings.TrimSpace(lines[i]), fence)
		if !opens {
			if lines[i] != "" {
				caption = lines[i]
			}
			continue
		}
		end := i + 1
		for end < len(lines) && lines[end] != fence {
			end++
		}
		if end == len(lines) || !strings.HasPrefix(lines[i], fence) {
			return nil, fmt.Errorf("line %d: a block must open and close at the start of a line", i+1)
		}
		found, err := parseBlock(language, caption, lines[i+1:end], i+2)
		if err != nil {
			return nil, err
		}
		steps = append(steps, found...)
		caption = ""
		i = end
	}
	return steps, nil
}

// parseBlock reads the body of a block, which starts at line first.
func parseBlock(language, caption string, body []string, first int) ([]step, error) {
	switch language {
	case "console":
		return parseCommands(body, first)
	case "sh":
		for i, command := range body {
			if !machineCommand.MatchString(command) {
				return nil, fmt.Errorf("line %d: this command can be run, so put it in a console block", first+i)
			}
		}
		return nil, nil
	}
	name := fileCaption.FindStringSubmatch(caption)
	if name == nil {
		return nil, fmt.Errorf("line %d: the line above this block must end with its file's name and a colon", first-1)
	}
	return []step{{line: first, file: name[1], isDiff: language == "diff", text: strings.Join(body, "\n") + "\n"}}, nil
}

func parseCommands(body []string, first int) ([]step, error) {
	var steps []step
	for i := 0; i < len(body); i++ {
		text, isCommand := strings.CutPrefix(body[i], "$ ")
		if !isCommand {
			if len(steps) == 0 {
				return nil, fmt.Errorf("line %d: output with no command", first+i)
			}
			last := &steps[len(steps)-1]
			last.output = append(last.output, body[i])
			continue
		}
		line := first + i
		for strings.HasSuffix(text, `\`) && i+1 < len(body) {
			i++
			text += "\n" + body[i]
		}
		steps = append(steps, step{line: line, text: text, outputLine: first + i + 1})
	}
	return steps, nil
}
