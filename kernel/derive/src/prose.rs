//! What the catalogue tells people about a type: its doc comments and its fields as written.

use proc_macro2::TokenStream;
use quote::{ToTokens, quote};
use syn::ext::IdentExt;
use syn::{Attribute, Data, Expr, Fields, Lit, Member, Meta};

/// The first paragraph of a doc comment, on one line.
pub(crate) fn description(attributes: &[Attribute]) -> String {
    let comments = attributes
        .iter()
        .filter_map(|attribute| match &attribute.meta {
            Meta::NameValue(doc) if doc.path.is_ident("doc") => match &doc.value {
                Expr::Lit(literal) => match &literal.lit {
                    Lit::Str(text) => Some(text.value()),
                    _ => None,
                },
                _ => None,
            },
            _ => None,
        });
    let text = Vec::from_iter(comments).join("\n");
    let lines = text.trim().lines().map(str::trim);
    Vec::from_iter(lines.take_while(|line| !line.is_empty())).join(" ")
}

/// A `Field` for each of a struct's fields or an enum's variants.
pub(crate) fn fields(data: &Data) -> Vec<TokenStream> {
    let field = |name: String, ty: String, attributes: &[Attribute]| {
        let description = description(attributes);
        quote!(::tickwright::__private::derive::field(#name, #ty, #description))
    };
    match data {
        Data::Struct(data) => (data.fields.iter().zip(data.fields.members()))
            .map(|(f, member)| field(name_of(&member), as_written(&f.ty), &f.attrs))
            .collect(),
        Data::Enum(data) => (data.variants.iter())
            .map(|v| field(v.ident.to_string(), contents(&v.fields), &v.attrs))
            .collect(),
        Data::Union(_) => Vec::new(),
    }
}

pub(crate) fn name_of(member: &Member) -> String {
    match member {
        Member::Named(name) => name.unraw().to_string(),
        Member::Unnamed(index) => index.index.to_string(),
    }
}

/// Spaced as rustfmt would, whichever way the compiler prints tokens.
pub(crate) fn as_written(ty: &impl ToTokens) -> String {
    let is_wordy = |c: char| c.is_alphanumeric() || c == '_';
    let mut text = String::new();
    for piece in ty.to_token_stream().to_string().split_whitespace() {
        if text.ends_with([',', ';']) || text.ends_with(is_wordy) && piece.starts_with(is_wordy) {
            text.push(' ');
        }
        text += piece;
    }
    text
}

fn contents(fields: &Fields) -> String {
    let each = fields.iter().map(|field| match &field.ident {
        Some(name) => format!("{}: {}", name.unraw(), as_written(&field.ty)),
        None => as_written(&field.ty),
    });
    Vec::from_iter(each).join(", ")
}
