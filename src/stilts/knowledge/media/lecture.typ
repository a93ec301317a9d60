// Every word arrives as a JSON string, which Typst never reads as markup.
#let lecture = json(bytes(sys.inputs.lecture))
#let quiet = text.with(size: 9pt, fill: luma(95))

#set document(title: lecture.title)
#set page(
  paper: "a4",
  margin: 2.6cm,
  footer: context align(center, quiet(counter(page).display("1 / 1", both: true))),
)
#set text(size: 11pt, lang: lecture.language, dir: if lecture.rtl { rtl } else { ltr }, hyphenate: false)
#set par(spacing: 1.1em)
#show heading: set text(size: 13pt)
#show heading: set block(above: 1.8em, below: 1em)
// A long address would run off the page.
#show regex("[!-~]{45,}"): word => word.text.clusters().chunks(5).map(part => box(part.join())).join()

#block(below: 1em, text(size: 21pt, weight: "bold", lecture.title))
#quiet(lecture.origin)
#line(length: 100%, stroke: 0.5pt + luma(160))

#if lecture.sections.filter(section => section.title != "").len() > 2 {
  outline(title: none)
}

#for section in lecture.sections {
  if section.title != "" { heading(section.title) }
  for passage in section.passages {
    // The time is part of the paragraph, so that no page break can part the two.
    let indent = if passage.time == "" { 0cm } else { 1.6cm }
    par(hanging-indent: indent, box(width: indent, quiet(passage.time)) + passage.text)
  }
}
