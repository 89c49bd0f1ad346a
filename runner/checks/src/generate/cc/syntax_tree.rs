//! Finds where functions are defined, in the output of `clang -ast-dump=json`.

use std::fmt;

use serde::Deserialize;
use serde::de::{self, Deserializer, IgnoredAny, MapAccess};

const SCOPES: [&str; 5] = [
    "TranslationUnitDecl",
    "NamespaceDecl",
    "LinkageSpecDecl",
    "CXXRecordDecl",
    SPECIALISATION,
];
const SPECIALISATION: &str = "ClassTemplateSpecializationDecl";
const FUNCTIONS: [&str; 5] = [
    "FunctionDecl",
    "CXXMethodDecl",
    "CXXConstructorDecl",
    "CXXDestructorDecl",
    "CXXConversionDecl",
];

pub(super) struct SourceFunction {
    /// From 1, in the test or in a file that it includes.
    pub line: usize,
    /// As it is spelled in the source.
    pub name: String,
    pub symbol: String,
    /// A word that the line holds, if it is a line of the test.
    pub mark: String,
}

pub(super) fn definitions(json: &[u8]) -> serde_json::Result<Vec<SourceFunction>> {
    // Some drivers print one tree for each device.
    let mut found = Vec::new();
    for tree in serde_json::Deserializer::from_slice(json).into_iter::<Node>() {
        tree?.collect(&mut found);
    }
    Ok(found)
}

#[derive(Default)]
struct Node {
    kind: String,
    /// Clang leaves it out in a macro, and where it is the line that it printed last.
    line: Option<usize>,
    name: String,
    symbol: Option<String>,
    is_implicit: bool,
    is_extern: bool,
    has_body: bool,
    members: Vec<Node>,
}

impl Node {
    fn collect(&self, found: &mut Vec<SourceFunction>) {
        for member in &self.members {
            member.collect(found);
            // The methods of a specialisation are checked at the line that asks for it.
            let anchor = if self.kind == SPECIALISATION {
                self
            } else {
                member
            };
            let is_builtin = member.is_implicit && member.is_extern;
            if let Some(line) = anchor.line.filter(|_| member.has_body && !is_builtin) {
                found.push(SourceFunction {
                    line,
                    name: member.name.clone(),
                    symbol: member.symbol.clone().unwrap_or_else(|| member.name.clone()),
                    mark: anchor.name.clone(),
                });
            }
        }
    }
}

#[derive(Deserialize)]
struct Location {
    line: Option<usize>,
}

/// A child of a function.
#[derive(Deserialize)]
struct Child {
    kind: Option<String>,
}

/// Written by hand so that statements, which are most of a tree and nest deeply, are skipped.
impl<'de> Deserialize<'de> for Node {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Self::default())
    }
}

impl<'de> de::Visitor<'de> for Node {
    type Value = Self;

    fn expecting(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str("a node")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut fields: A) -> Result<Self, A::Error> {
        while let Some(key) = fields.next_key::<&str>()? {
            let is_scope = SCOPES.contains(&self.kind.as_str());
            let is_function = FUNCTIONS.contains(&self.kind.as_str());
            match key {
                "kind" => self.kind = fields.next_value()?,
                _ if !is_scope && !is_function => _ = fields.next_value::<IgnoredAny>()?,
                "loc" => self.line = fields.next_value::<Location>()?.line,
                "name" => self.name = fields.next_value()?,
                "mangledName" => self.symbol = fields.next_value()?,
                "isImplicit" => self.is_implicit = fields.next_value()?,
                "storageClass" => self.is_extern = fields.next_value::<&str>()? == "extern",
                "inner" if is_scope => self.members = fields.next_value()?,
                "inner" => {
                    let parts: Vec<Child> = fields.next_value()?;
                    let mut kinds = parts.into_iter().filter_map(|part| part.kind);
                    self.has_body = kinds.any(|kind| kind != "ParmVarDecl");
                }
                _ => _ = fields.next_value::<IgnoredAny>()?,
            }
        }
        Ok(self)
    }
}
