package sqltext

import "regexp"

var branchWord = regexp.MustCompile(`(?i)\b(END\s+IF|ELSE|ELSEIF|ELSIF)\b`)

// GuardedBy reports whether all of a trigger's body is within IF @variable IS NULL THEN … END IF,
// so that it does nothing in a session that has set the variable. Where it cannot tell, it says no.
func GuardedBy(variable, body string) bool {
	t := lex(body, 0)
	end := "END IF"
	if t.take("BEGIN") {
		end = "END IF ; END"
	}
	test := "@ " + variable + " IS NULL"
	if !t.take("IF "+test+" THEN", "IF ( "+test+" ) THEN") {
		return false
	}
	depth := 1
	branches := 0
	for len(t) > 0 {
		switch {
		case depth == 1 && t.starts("END IF", "ELSE", "ELSEIF", "ELSIF"):
			// The catalogue may have dropped a text's escapes, so what seems to be within quotes could be code.
			noneHidden := branches+1 == len(branchWord.FindAllString(body, -1))
			return t.take(end) && len(t) == 0 && noneHidden
		case t.take("END IF"):
			depth--
			branches++
		case t.starts("ELSE", "ELSEIF", "ELSIF"):
			branches++
			t.word()
		case t.take("TABLE IF"):
			// DROP TEMPORARY TABLE IF EXISTS opens nothing.
		case t.take("IF"):
			if !t.startsWithArguments() {
				depth++
			}
		default:
			t.word()
		}
	}
	return false
}

// startsWithArguments reports whether they begin with a list of several in brackets, as the function IF has.
func (t tokens) startsWithArguments() bool {
	if !t.take("(") {
		return false
	}
	depth := 1
	for i := 0; i < len(t) && depth > 0; i++ {
		switch {
		case t[i].is("("):
			depth++
		case t[i].is(")"):
			depth--
		case t[i].is(",") && depth == 1:
			return true
		}
	}
	return false
}
