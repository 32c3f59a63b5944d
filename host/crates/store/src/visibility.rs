//! What buckets and databases share: finding the stored labels that a reader might see, and choosing
//! among the entries that it does. Whether it sees one is the monitor's decision (rule 12).
//!
//! A stored label is filed under keys that make an ordered index into a trie. A key has the label's
//! names, and then the members of each family, each as a hash:
//!
//! ```text
//! payroll, team:red, user:alice    payroll team:* user:* 0 team:red END user:alice END
//!                                  payroll team:* user:* 1 user:alice END team:red END
//! ```
//!
//! A search follows only the branches whose tags the reader holds. Names come first, so `team:*`
//! passes over every label that has a `user:` tag in one step. There is a key that starts with each
//! family, so `team:*, user:alice` can go to Alice's labels without visiting every team.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use difc_label::{Label, Tag, TagSet};
use sha2::{Digest, Sha256};

use crate::StoreError;

/// Up to this many tags, trying every subset beats a search.
const MAX_TAGS_TO_ENUMERATE: usize = 2;
/// PostgreSQL's indexes take little more. Labels that agree this far are told apart by the monitor.
const MAX_TOKENS: usize = 250;
const MAX_KEYS_PER_LABEL: usize = 8;
/// A branch with no more keys than this is read whole.
const FEW_KEYS: usize = 8;
const END: Token = 0;

/// A `Kind` in the first byte, and then a hash or a number. It is part of the stored format.
type Token = u64;

#[derive(Clone, Copy)]
enum Kind {
    /// Ends the names, where it says which family comes first, or ends a family's members.
    Marker,
    Plain,
    Family,
    Member,
    Scope,
}

/// Asks for the first `limit` keys that start with `prefix`, in order.
pub(crate) struct Probe {
    pub(crate) prefix: Vec<u8>,
    pub(crate) limit: i64,
}

/// The keys that a probe found, each with the id of its label.
pub(crate) type Found = Vec<(Vec<u8>, i64)>;

/// One label's entry for a key.
pub(crate) trait Ranked {
    fn secrecy(&self) -> &TagSet;
    fn sequence(&self) -> i64;
}

pub(crate) fn latest_unshadowed<T: Ranked>(mut visible: Vec<T>) -> Option<T> {
    visible.sort_by_key(|entry| std::cmp::Reverse(entry.sequence()));
    let all: Vec<_> = visible.iter().map(Ranked::secrecy).collect();
    let winner = match all.first() {
        Some(latest) if !is_shadowed(latest, &all) => Some(0),
        _ => first_unshadowed(&all),
    };
    winner.map(|index| visible.swap_remove(index))
}

fn is_shadowed(own: &TagSet, by: &[&TagSet]) -> bool {
    by.iter().any(|other| own != *other && own.is_subset(other))
}

/// Compares each set only with those that cover its rarest tag, or many entries would take quadratic time.
fn first_unshadowed(all: &[&TagSet]) -> Option<usize> {
    let mut holders = HashMap::<&Tag, Vec<&TagSet>>::new();
    for set in all {
        set.iter()
            .for_each(|tag| holders.entry(tag).or_default().push(set));
    }
    let universal: Vec<_> = all
        .iter()
        .copied()
        .filter(|set| set.is_everything())
        .collect();
    let of = |tag: Option<&Tag>| {
        tag.and_then(|tag| holders.get(tag))
            .map_or(&[][..], Vec::as_slice)
    };
    all.iter().position(|own| {
        let covering = own
            .iter()
            .map(|tag| [of(Some(tag)), of(tag.family().as_ref()), &universal]);
        let rarest =
            covering.min_by_key(|lists| lists.iter().map(|list| list.len()).sum::<usize>());
        !(rarest.unwrap_or([all, &[], &[]]).iter()).any(|list| is_shadowed(own, list))
    })
}

/// The keys under which `search` looks for a label. `scope` names the set that it belongs to.
pub(crate) fn search_keys(scope: &str, secrecy: &TagSet) -> Vec<Vec<u8>> {
    let (scope, tags) = (token(Kind::Scope, scope), Tokens::of(secrecy));
    let key = |first: usize| {
        let mut path = [tags.names.as_slice(), &[first as Token]].concat();
        for family in families_from(&tags.names, first).filter_map(|name| tags.families.get(name)) {
            path.extend(family.members.iter().chain([&END]));
        }
        path.truncate(MAX_TOKENS);
        encode(scope, &path)
    };
    let mut keys: Vec<_> = starts(&tags.names).map(key).collect();
    keys.dedup();
    keys
}

/// The ids of the labels in `scope` whose secrecy is within `held`, and rarely others. `look_up`
/// answers each of its probes in order. It gets many at once, to save round trips.
pub(crate) fn search<E>(
    scope: &str,
    held: &TagSet,
    mut look_up: impl FnMut(&[Probe]) -> Result<Vec<Found>, E>,
) -> Result<Vec<i64>, E> {
    let (scope, held) = (token(Kind::Scope, scope), Tokens::of(held));
    let (mut ids, mut paths) = (BTreeSet::new(), vec![Vec::new()]);
    while !paths.is_empty() {
        let probe = |path: &Vec<Token>| Probe {
            prefix: encode(scope, path),
            // Reading a branch is cheaper than splitting it, unless it has more keys than parts.
            limit: (held.after(path)).map_or(i64::MAX, |next| next.most_to_read() as i64 + 1),
        };
        let answers = look_up(&paths.iter().map(probe).collect::<Vec<_>>())?;
        for (path, found) in std::mem::take(&mut paths).into_iter().zip(answers) {
            match held.after(&path) {
                Some(next) if found.len() > next.most_to_read() => {
                    let tokens = next.marker.iter().chain(next.tags);
                    paths.extend(tokens.map(|token| [path.as_slice(), &[*token]].concat()));
                }
                _ => {
                    let within = found
                        .into_iter()
                        .filter(|(key, _)| held.cover(&decode(key)));
                    ids.extend(within.map(|(_, id)| id));
                }
            }
        }
    }
    Ok(ids.into_iter().collect())
}

impl Probe {
    /// A bound above every key that starts with the prefix, and below every later one.
    pub(crate) fn end(&self) -> Vec<u8> {
        [self.prefix.as_slice(), &[0xff]].concat()
    }
}

/// None if there are too many.
pub(crate) fn few_subsets(tags: &TagSet) -> Option<Vec<TagSet>> {
    if tags.is_everything() || tags.len() > MAX_TAGS_TO_ENUMERATE || tags.iter().any(Tag::is_family)
    {
        return None;
    }
    if tags.len() == 1 {
        return Some(vec![TagSet::default(), tags.clone()]);
    }
    Some(tags.iter().fold(vec![TagSet::default()], |smaller, tag| {
        let tag = TagSet::from(tag.clone());
        let larger: Vec<_> = smaller.iter().map(|set| set.union(&tag)).collect();
        [smaller, larger].concat()
    }))
}

pub(crate) fn parse_label(secrecy: &str, integrity: &str) -> Result<Label, StoreError> {
    Ok(Label::new(parse_tags(secrecy)?, parse_tags(integrity)?))
}

pub(crate) fn parse_tags(tags: &str) -> Result<TagSet, StoreError> {
    (tags.parse()).map_err(|_| StoreError::Unavailable("it holds a damaged label".to_owned()))
}

/// A set of tags as tokens. Each list is sorted.
struct Tokens {
    names: Vec<Token>,
    families: BTreeMap<Token, Family>,
    is_everything: bool,
}

#[derive(Default)]
struct Family {
    members: Vec<Token>,
    is_whole: bool,
}

/// The tokens that may come next in the key of a label that the reader sees.
struct Next<'a> {
    tags: &'a [Token],
    marker: Option<Token>,
}

impl Tokens {
    fn of(tags: &TagSet) -> Self {
        let (mut names, mut families) = (BTreeSet::new(), BTreeMap::<_, Family>::new());
        let tags_in_order: Vec<_> = tags.iter().collect();
        let has_member = |tag: &Tag| tag.is_family() || tag.family().is_some();
        let are_kin = |a: &&Tag, b: &&Tag| a.name() == b.name() && has_member(a) && has_member(b);
        for kin in tags_in_order.chunk_by(are_kin) {
            let Some(first) = kin.first() else { continue };
            if !has_member(first) {
                names.insert(token(Kind::Plain, first.name()));
                continue;
            }
            let name = token(Kind::Family, first.name());
            names.insert(name);
            let family = families.entry(name).or_default();
            family.is_whole |= first.is_family();
            (family.members).extend(kin.iter().map(|tag| token(Kind::Member, &tag.to_string())));
            family.members.sort_unstable();
            family.members.dedup();
        }
        Self {
            names: names.into_iter().collect(),
            families,
            is_everything: tags.is_everything(),
        }
    }

    /// None if the branch at `path` cannot be split, and has to be read whole.
    fn after(&self, path: &[Token]) -> Option<Next<'_>> {
        if self.is_everything || path.len() >= MAX_TOKENS {
            return None;
        }
        let last = path.last().copied().unwrap_or(END);
        let Some((names, first, members)) = split(path) else {
            return Some(Next::above(last, &self.names, Some(self.best_start(path))));
        };
        let ended = members.iter().filter(|token| **token == END).count();
        let family = self.families.get(families_from(names, first).nth(ended)?)?;
        let end = is(Kind::Member, last).then_some(END);
        (!family.is_whole).then(|| Next::above(last, &family.members, end))
    }

    /// Chooses the key that leaves to the last the families of which the reader holds the most.
    fn best_start(&self, names: &[Token]) -> Token {
        let width = |name| match self.families.get(name) {
            Some(family) if !family.is_whole => family.members.len(),
            _ => usize::MAX,
        };
        let widths = |first: &usize| families_from(names, *first).rev().map(width);
        let best = starts(names).max_by(|one, other| widths(one).cmp(widths(other)));
        best.unwrap_or_default() as Token
    }

    /// Whether the reader holds each tag in a key.
    fn cover(&self, path: &[Token]) -> bool {
        let (names, first, members) = split(path).unwrap_or((path, 0, &[]));
        let holds = |all: &[Token], some: &[Token]| {
            some.iter().all(|token| all.binary_search(token).is_ok())
        };
        let holds_members = |(name, members)| {
            (self.families.get(name))
                .is_some_and(|family| family.is_whole || holds(&family.members, members))
        };
        let mut families = families_from(names, first).zip(members.split(|token| *token == END));
        self.is_everything || (holds(&self.names, names) && families.all(holds_members))
    }
}

impl<'a> Next<'a> {
    fn above(last: Token, held: &'a [Token], marker: Option<Token>) -> Self {
        let (_, tags) = held.split_at(held.partition_point(|token| *token <= last));
        Self { tags, marker }
    }

    fn most_to_read(&self) -> usize {
        self.tags.len().max(FEW_KEYS)
    }
}

/// A path's names, which family comes first, and its members. None if it has only names.
fn split(path: &[Token]) -> Option<(&[Token], usize, &[Token])> {
    let (names, rest) = path.split_at(path.iter().position(|token| is(Kind::Marker, *token))?);
    let (first, members) = rest.split_first()?;
    Some((names, *first as usize, members))
}

/// The families among `names`, from number `first` round to the one before it.
fn families_from(names: &[Token], first: usize) -> impl DoubleEndedIterator<Item = &Token> {
    let (_, families) = names.split_at(names.partition_point(|name| is(Kind::Plain, *name)));
    let (before, rest) = families.split_at(first.min(families.len()));
    rest.iter().chain(before)
}

/// The numbers of the families that a key starts with.
fn starts(names: &[Token]) -> std::ops::Range<usize> {
    0..families_from(names, 0).count().clamp(1, MAX_KEYS_PER_LABEL)
}

fn token(kind: Kind, text: &str) -> Token {
    let digest = Sha256::digest(text);
    (digest.iter().take(7)).fold(kind as Token, |token, byte| token << 8 | Token::from(*byte))
}

fn is(kind: Kind, token: Token) -> bool {
    token >> 56 == kind as Token
}

fn encode(scope: Token, path: &[Token]) -> Vec<u8> {
    let tokens = [&scope].into_iter().chain(path);
    tokens.flat_map(|token| token.to_be_bytes()).collect()
}

fn decode(key: &[u8]) -> Vec<Token> {
    let path = key.as_chunks().0.iter().skip(1);
    path.map(|bytes| Token::from_be_bytes(*bytes)).collect()
}
