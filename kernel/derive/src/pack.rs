//! `#[derive(Pack)]`, and the code for one field, which `#[derive(Ghost)]` shares.

use proc_macro2::TokenStream;
use quote::{format_ident, quote, quote_spanned};
use syn::spanned::Spanned;
use syn::{Data, DeriveInput, Error, Expr, Fields, Member, Result, Type};

use crate::event::implement;
use crate::prose;

pub(crate) struct PackedField<'a> {
    pub(crate) member: Member,
    pub(crate) ty: &'a Type,
    pub(crate) encoding: Option<Expr>,
}

impl PackedField<'_> {
    /// Calls a function that `Pack` and `Encoding` both have.
    fn call(&self, function: TokenStream, arguments: TokenStream) -> TokenStream {
        let ty = self.ty;
        match &self.encoding {
            Some(with) => {
                quote_spanned!(with.span()=> ::tickwright_net::Encoding::<#ty>::#function(&const { #with }, #arguments))
            }
            None => {
                quote_spanned!(ty.span()=> <#ty as ::tickwright_net::Pack>::#function(#arguments))
            }
        }
    }

    pub(crate) fn pack(&self, value: TokenStream) -> TokenStream {
        self.call(quote!(pack), quote!(#value, writer))
    }

    pub(crate) fn unpack(&self) -> TokenStream {
        self.call(quote!(unpack), quote!(reader))
    }
}

/// An expression for `name: form, name: form`.
pub(crate) fn describe(fields: &[PackedField<'_>]) -> TokenStream {
    let names = Vec::from_iter(
        fields
            .iter()
            .map(|field| format!("{}: {{}}", prose::name_of(&field.member))),
    );
    let (text, forms) = (
        names.join(", "),
        fields
            .iter()
            .map(|field| field.call(quote!(describe), quote!())),
    );
    quote!(::std::format!(#text, #(#forms),*))
}

fn fields_of<'a>(fields: &'a Fields, input: &DeriveInput) -> Result<Vec<PackedField<'a>>> {
    let read = |(field, member): (&'a syn::Field, Member)| {
        let (ty, mut encoding) = (&field.ty, None);
        let text = quote!(#ty).to_string();
        let mut words = text.split(|c: char| !c.is_alphanumeric() && c != '_' && c != ':');
        if !text.contains("::") && words.any(|word| input.ident == word || word == "Self") {
            return Err(Error::new_spanned(
                ty,
                "a packed type cannot contain itself",
            ));
        }
        for attribute in field.attrs.iter().filter(|a| a.path().is_ident("pack")) {
            attribute.parse_nested_meta(|option| match option.path.is_ident("with") {
                true => option.value()?.parse().map(|with| encoding = Some(with)),
                false => Err(option.error("expected `with`")),
            })?;
        }
        Ok(PackedField {
            member,
            ty,
            encoding,
        })
    };
    fields.iter().zip(fields.members()).map(read).collect()
}

pub(crate) fn expand(input: &DeriveInput) -> Result<TokenStream> {
    let variants = match &input.data {
        Data::Struct(data) => vec![(None, &data.fields)],
        Data::Enum(data) if !data.variants.is_empty() => data
            .variants
            .iter()
            .map(|variant| (Some(&variant.ident), &variant.fields))
            .collect(),
        _ => {
            return Err(Error::new(
                input.ident.span(),
                "only a struct, or an enum with variants, can be packed",
            ));
        }
    };
    let tag_bits = usize::BITS - (variants.len() - 1).leading_zeros();
    let (mut packs, mut unpacks, mut forms) = (Vec::new(), Vec::new(), Vec::new());
    for (tag, (variant, fields)) in (0_u64..).zip(variants) {
        let (fields, path) = (
            fields_of(fields, input)?,
            variant.map_or(quote!(Self), |variant| quote!(Self::#variant)),
        );
        let members = Vec::from_iter(fields.iter().map(|field| &field.member));
        let values = Vec::from_iter((0..fields.len()).map(|index| format_ident!("field_{index}")));
        let writes = fields
            .iter()
            .zip(&values)
            .map(|(field, value)| field.pack(quote!(#value)));
        packs.push(quote!(#path { #(#members: #values),* } => {
            writer.write_bits(#tag, #tag_bits);
            #(#writes;)*
        }));
        let reads = fields.iter().map(PackedField::unpack);
        unpacks.push(quote!(#tag => ::core::result::Result::Ok(#path { #(#members: #reads?),* })));
        let (name, form) = (
            variant.map(ToString::to_string).unwrap_or_default(),
            describe(&fields),
        );
        forms.push(quote!(::std::format!("{}({})", #name, #form)));
    }
    let items = quote! {
        #[inline]
        fn pack(&self, writer: &mut ::tickwright_net::BitWriter) {
            match self { #(#packs)* }
        }

        #[inline]
        fn unpack(reader: &mut ::tickwright_net::BitReader<'_>) -> ::core::result::Result<Self, ::tickwright_net::Malformed> {
            match reader.read_bits(#tag_bits)? {
                #(#unpacks,)*
                _ => ::core::result::Result::Err(::tickwright_net::Malformed::new("an enum has no such variant")),
            }
        }

        fn describe() -> ::std::string::String {
            [#(#forms),*].join(" or ")
        }
    };
    Ok(implement(input, quote!(::tickwright_net::Pack), items))
}
