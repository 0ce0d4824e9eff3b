package interleave_test

import (
	"fmt"
	"hash/maphash"
	"slices"
	"strings"

	"github.com/sekali-go/sekali/operation"
)

// search visits the states of one cast, breadth first, so the first broken
// promise that it meets has a shortest trace.
type search struct {
	*memo
	troubles  trouble
	seed      maphash.Seed
	recovered map[shared]bool

	// The move that is being made.
	world
	choices []choice
	chosen  int
	broken  string
	telling bool
	story   []string
}

// choice is one fork in a move, and the branch that is being tried.
type choice struct{ taken, of int }

// link says how a state was first reached: by which move from which state.
type link struct{ from, move int32 }

// explore returns how many states it reached, and a trace if one breaks a promise.
func explore(c troubledCast, p provider) (states int, trace string) {
	s := &search{memo: newMemo(c.cast, p), troubles: c.troubles, seed: maphash.MakeSeed(), recovered: map[shared]bool{}}
	start := c.world(s.policyIn(operation.Recovery{}))
	links, visited := []link{{}}, map[uint64]struct{}{}
	var level, next []world
	level = append(level, start)
	for from := int32(0); len(level) > 0; level, next = next, level[:0] {
		for i := range level {
			for move := range s.moves(&level[i]) {
				hash := s.hash()
				if _, seen := visited[hash]; seen && s.broken == "" {
					continue
				}
				visited[hash] = struct{}{}
				links, next = append(links, link{from, move}), append(next, s.world)
				if s.judge(); s.broken != "" {
					return len(links), s.retell(start, links)
				}
			}
			from++
		}
	}
	return len(links), ""
}

// hash does not depend on the actors' order, so twins count once.
func (s *search) hash() uint64 {
	var actors uint64
	for i := range s.actors {
		if a := &s.actors[i]; a.runs > 0 || a.step != idle {
			actors += maphash.Comparable(s.seed, *a)
		}
	}
	return maphash.Comparable(s.seed, s.shared) ^ maphash.Comparable(s.seed, actors)
}

// moves makes each move that is possible in from, with every branch of its
// choices, and yields its number while s holds the result.
func (s *search) moves(from *world) func(func(int32) bool) {
	return func(yield func(int32) bool) {
		var n int32
		for mover := range len(from.actors) + len(surroundings) {
			if mover < len(from.actors) && from.actors[mover].runs == 0 && from.actors[mover].step == idle {
				continue
			}
			s.choices = s.choices[:0]
			for more := true; more; more = s.nextBranch() {
				s.world, s.chosen, s.broken, s.story = *from, 0, "", nil
				if s.move(mover) {
					if !yield(n) {
						return
					}
					n++
				}
			}
		}
	}
}

func (s *search) move(mover int) (moved bool) {
	if mover >= len(s.actors) {
		return surroundings[mover-len(s.actors)](s)
	}
	if s.telling {
		s.story = append(s.story, fmt.Sprintf("%s %d", s.actors[mover].role, mover+1))
	}
	return s.act(&s.actors[mover])
}

// choose returns each number below n, in one run of the move after another.
func (s *search) choose(n int) int {
	if s.chosen == len(s.choices) {
		s.choices = append(s.choices, choice{of: n})
	}
	s.chosen++
	return s.choices[s.chosen-1].taken
}

func (s *search) nextBranch() bool {
	for last := len(s.choices) - 1; last >= 0; last-- {
		if s.choices[last].taken++; s.choices[last].taken < s.choices[last].of {
			return true
		}
		s.choices = s.choices[:last]
	}
	return false
}

func oneOf[T any](s *search, options ...T) T { return options[s.choose(len(options))] }

// fault reports whether this goes wrong now, which it can while faults are left.
func (s *search) fault(what string) bool {
	if s.faults == 0 || s.choose(2) == 0 {
		return false
	}
	s.faults--
	s.tell("FAULT:", what)
	return true
}

func (s *search) allows(t trouble) bool { return s.troubles&t != 0 }

func (s *search) tell(words ...string) {
	if s.telling {
		s.story = append(s.story, strings.Join(words, " "))
	}
}

func (s *search) require(holds bool, promise string) {
	if !holds && s.broken == "" {
		s.broken = promise
	}
}

// retell plays the moves that led to the last state again, in words.
func (s *search) retell(at world, links []link) string {
	var path []int32
	for i := int32(len(links) - 1); i != 0; i = links[i].from {
		path = append(path, links[i].move)
	}
	s.telling = true
	var trace strings.Builder
	for i, want := range slices.Backward(path) {
		for move := range s.moves(&at) {
			if move == want {
				break
			}
		}
		at = s.world
		fmt.Fprintf(&trace, "%3d. %s\n", len(path)-i, strings.Join(s.story, "; "))
	}
	s.story = nil
	if s.judge(); len(s.story) > 0 {
		fmt.Fprintf(&trace, "Then all crash, the faults stop, and a reconciler runs:\n     %s\n", strings.Join(s.story, "\n     "))
	}
	return s.broken + "\n" + trace.String()
}
