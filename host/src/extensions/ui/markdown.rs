//! Converts Markdown to components. HTML stays text and an image becomes a link, so that a client fetches nothing.

use plugd_protocol::ui::{Component, TextStyle};
use pulldown_cmark::{CodeBlockKind, Event, LinkType, Options, Parser, Tag};

use super::link::is_allowed_link;

/// Quotes and lists below this depth are flattened into their parent.
const MAX_DEPTH: usize = 16;

pub fn parse_markdown(text: &str) -> Component {
    let options = Options::ENABLE_TABLES | Options::ENABLE_STRIKETHROUGH | Options::ENABLE_TASKLISTS;
    let mut builder = Builder::default();
    for event in Parser::new_ext(text.trim_start_matches('\u{feff}'), options) {
        match event {
            Event::Start(tag) => builder.open(tag),
            Event::End(_) => builder.close(),
            Event::Code(code) => builder.push_text(&code, Some(TextStyle::Code)),
            Event::Text(text) | Event::Html(text) | Event::InlineHtml(text) => builder.push_text(&text, None),
            Event::SoftBreak => builder.push_text(" ", None),
            Event::HardBreak => builder.push_text("\n", None),
            Event::TaskListMarker(is_done) => builder.push_text(if is_done { "☑ " } else { "☐ " }, None),
            Event::Rule => builder.children.push(Component::Rule {}),
            // The parser's options for these are disabled.
            Event::InlineMath(_) | Event::DisplayMath(_) | Event::FootnoteReference(_) => {}
        }
    }
    Component::Stack { children: group_into_blocks(builder.children) }
}

/// Uses an explicit stack, because recursion on deeply nested input would overflow the thread's.
#[derive(Default)]
struct Builder<'a> {
    /// The children of the innermost open element.
    children: Vec<Component>,
    open_tags: Vec<OpenTag<'a>>,
    depth: usize,
    styles: Vec<TextStyle>,
    is_in_link: bool,
}

enum OpenTag<'a> {
    Element {
        tag: Tag<'a>,
        siblings: Vec<Component>,
    },
    Style,
    /// A tag that creates no component. Its content is added to the parent.
    Transparent,
}

impl<'a> Builder<'a> {
    fn open(&mut self, mut tag: Tag<'a>) {
        if let Tag::Link { link_type: LinkType::Email, dest_url, .. } = &mut tag {
            *dest_url = format!("mailto:{dest_url}").into();
        }
        let is_element = match &tag {
            Tag::Strong => return self.open_style(TextStyle::Strong),
            Tag::Emphasis => return self.open_style(TextStyle::Emphasis),
            Tag::Strikethrough => return self.open_style(TextStyle::Strike),
            Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. } => !self.is_in_link && is_allowed_link(dest_url),
            Tag::BlockQuote(_) | Tag::List(_) => self.depth < MAX_DEPTH,
            Tag::Item => matches!(self.open_tags.last(), Some(OpenTag::Element { .. })),
            _ => true,
        };
        if is_element {
            self.is_in_link |= matches!(tag, Tag::Link { .. } | Tag::Image { .. });
            self.depth += 1;
            self.open_tags.push(OpenTag::Element { tag, siblings: std::mem::take(&mut self.children) });
        } else {
            if tag == Tag::Item && self.children.last().is_some_and(is_inline) {
                self.push_text("\n", None);
            }
            self.open_tags.push(OpenTag::Transparent);
        }
    }

    fn open_style(&mut self, style: TextStyle) {
        if self.styles.contains(&style) {
            self.open_tags.push(OpenTag::Transparent);
        } else {
            self.styles.push(style);
            self.open_tags.push(OpenTag::Style);
        }
    }

    fn close(&mut self) {
        match self.open_tags.pop() {
            Some(OpenTag::Element { tag, siblings }) => {
                self.is_in_link &= !matches!(tag, Tag::Link { .. } | Tag::Image { .. });
                self.depth -= 1;
                let children = std::mem::replace(&mut self.children, siblings);
                self.children.push(create_element(tag, children));
            }
            Some(OpenTag::Style) => drop(self.styles.pop()),
            Some(OpenTag::Transparent) | None => {}
        }
    }

    fn push_text(&mut self, chunk: &str, style: Option<TextStyle>) {
        let active_styles: Vec<_> = self.styles.iter().copied().chain(style).collect();
        match self.children.last_mut() {
            Some(Component::Text { text, styles }) if *styles == active_styles => text.push_str(chunk),
            _ => self.children.push(Component::Text { text: chunk.to_owned(), styles: active_styles }),
        }
    }
}

fn create_element(tag: Tag, mut children: Vec<Component>) -> Component {
    let get_verbatim_text = |children: &[Component]| {
        let text = get_plain_text(children);
        text.strip_suffix('\n').map_or(text.clone(), str::to_owned)
    };
    match tag {
        Tag::Heading { level, .. } => Component::Heading { level: level as u8, children },
        Tag::BlockQuote(_) => Component::Quote { children: group_into_blocks(children) },
        Tag::CodeBlock(kind) => {
            let language = match kind {
                CodeBlockKind::Fenced(info) => info.split_whitespace().next().map(str::to_owned),
                CodeBlockKind::Indented => None,
            };
            Component::Code { text: get_verbatim_text(&children), language }
        }
        Tag::HtmlBlock => Component::Paragraph { children: vec![create_unstyled_text(get_verbatim_text(&children))] },
        Tag::List(start) => Component::List { items: children, start },
        Tag::Item => Component::Stack { children: group_into_blocks(children) },
        Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. } => {
            if children.is_empty() {
                children.push(create_unstyled_text(dest_url.to_string()));
            }
            Component::Link { url: dest_url.into_string(), children }
        }
        Tag::TableHead | Tag::TableRow => Component::Row { children },
        Tag::Table(_) => {
            let mut rows = children.into_iter().filter_map(|row| match row {
                Component::Row { children } => Some(children),
                _ => None,
            });
            let head = rows.next().unwrap_or_default();
            Component::Table { columns: head.chunks(1).map(get_plain_text).collect(), rows: rows.collect() }
        }
        _ => Component::Paragraph { children },
    }
}

/// Wraps each run of text in a paragraph. The parser emits none for the items of a tight list.
fn group_into_blocks(children: Vec<Component>) -> Vec<Component> {
    let (mut blocks, mut children) = (Vec::new(), children.into_iter().peekable());
    loop {
        let run: Vec<_> = std::iter::from_fn(|| children.next_if(is_inline)).collect();
        if !run.is_empty() {
            blocks.push(Component::Paragraph { children: run });
        }
        let Some(block) = children.next() else { return blocks };
        blocks.push(block);
    }
}

fn is_inline(component: &Component) -> bool {
    matches!(component, Component::Text { .. } | Component::Link { .. })
}

fn create_unstyled_text(text: String) -> Component {
    Component::Text { text, styles: Vec::new() }
}

fn get_plain_text(components: &[Component]) -> String {
    let get_text = |component: &Component| match component {
        Component::Text { text, .. } => text.clone(),
        Component::Link { children, .. } | Component::Paragraph { children } => get_plain_text(children),
        _ => String::new(),
    };
    components.iter().map(get_text).collect()
}
